use proptest::prelude::*;

use super::*;

/// In the examples, a secret stands between « and ».
fn plain_and_masked(example: &str) -> (String, String) {
    let parts = example.split(['«', '»']).enumerate();
    let masked = parts.map(|(at, part)| if at % 2 == 1 { MASK } else { part }).collect();
    (example.replace(['«', '»'], ""), masked)
}

fn check(examples: &[&str], mask: impl Fn(&str) -> String) {
    let mut wrong = Vec::new();
    for example in examples {
        let (plain, masked) = plain_and_masked(example);
        wrong.extend([mask(&plain), mask(&masked)].into_iter().find(|result| *result != masked).zip(Some(example)));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn mask_split_at(separator: &str, command: &str) -> String {
    mask_words(command.split(separator)).join(separator)
}

/// Put together here, so that no scanner takes this file for a leak.
fn token(prefix: &str, tail: &str) -> String {
    format!("«{prefix}{tail}»")
}

const COMMANDS: &[&str] = &[
    "train --wandb-key=«abc» --lr 0.1",
    "train --password «hunter» --epochs 3",
    "train --db_password «-x1y» -v",
    "train --hf-token «abc» --apiKey «def» --client-secret=«1234» --key «abcdef» --db-pass «123456»",
    "env API_TOKEN=«abc» PGPASSWORD=«é» AWS_SECRET_ACCESS_KEY=«/abc» OPENAI_API_KEY_2=«x» MYSQL_PWD=«x» train",
    "env SOME_KEY=«abc» train --api-key «1234»",
    "train db.password=«abc» +logger.api_key=«def» model.depth=3",
    "train --project-key «Zq81x» --secret-key-base «0123456789abcdef0123»",
    "train --db postgres://user:«secret»@host:5432/db --cache=redis://:«p@ss»@host",
    "train mysql://user:«a/b»@host/db https://«0123456789abcdef0123»@example.org/repo",
    "train https://example.org/data?token=«abc»&split=train&X-Amz-Signature=«0f3a»&key=«abc»",
    "train --notify https://hooks.slack.com/services/«T0/B0/xyz»",
    "curl -u ada:«secret» -H Authorization: Bearer «abc123» https://example.org",
    "sshpass -p «secret» ssh host",
    "mysql -p«secret» results",
    "wandb login «0123456789abcdef0123456789abcdef01234567»",
    "srun --export=ALL,HF_TOKEN=«abc» train",
    "mpiexec -genv HF_TOKEN «abc» -env SOME_KEY «abc» -genv OMP_NUM_THREADS 4 train",
    "train --set password «abc» --opts MODEL.DEPTH 1 WANDB.API_KEY «abc» db_password «abc» TOKEN «Abc1»",
    "env PASSWORD_DB=«abc» SECRET_KEY_BASE=«abc» train --password-db «abc» --api-key-openai «abc» --token-hf «abc»",
    "train --with-password «abc» --use_auth_token «Abc1» --use-token=«Abc1» --api-keys «a,b»",
    "train --wandbkey=«abc» --authkey «abc» --privatekey «abc» --dbpass «abc» --adminpass «abc» --passcode «1234»",
    "wandb login --relogin «0123456789abcdef0123456789abcdef01234567»",
    "curl -uada:«abc» -H authorization: bearer «abc123» https://example.org",
    "docker login -u ada -p «abc» registry.example.org",
    "mysql -p«a!b@c» results",
    "redis-cli -a «abc» ping",
    "train --proxy user:«abc»@proxy:8080 --db=ada:«a@b»@10.0.0.1/db",
];

const HARMLESS_COMMANDS: &[&str] = &[
    "train --max-tokens 512 --tokenizer gpt2 --key-dim 64 --num_key_value_heads 8 --max_new_tokens=100000",
    "train --pad-token [PAD] --eos_token=</s> --bos-token-id 1 --mask-token MASK --tokens-per-sample 2048",
    "train --sort-key loss --label_key=Label2 --metric-key val/top1 --feature-key input_ids --key 3 --keys a,b",
    "train --password-file /run/secrets/db --ssh-key ~/.ssh/id --token-file token.txt --no-password data",
    "train --use_auth_token True --use-auth-token model --token --verbose --password $PASSWORD --num-pass 2",
    "train --ignore-token -100 --blank-token 50256 --some-token 0.1 --signature Serving1",
    "train --passes 3 --bypass all --monkey patch --author ada --auth none model.tokenizer=bert-base-uncased",
    "env PWD=/home/ada TOKENIZERS_PARALLELISM=false HF_HUB_ENABLE_HF_TRANSFER=1 train hf_transfer hf_model_v2",
    "train tcp://host:29500 tcp://[::1]:80/a@b http://host:80/a@b ssh://git@host:22/repo s3://bucket/a:b@c",
    "run docker://ubuntu:22.04@sha256:0123 sk-learn-baseline-2024 -p 8080 -u 1000:1000",
    "train --revision 0123456789abcdef0123456789abcdef01234567 --key-dir cache/0123456789abcdef0123",
    "mpirun -x HF_TOKEN python train.py --token-budget 100000 --token-mixer MLP --openai-max-tokens 100000",
    "train --api-key-env OPENAI --password-min-length 8 --hotkey F1 --metric val:accuracy@5 --use-key 1",
    "srun -w login -p gpu run ubuntu:22.04@sha256:0123 host:/data/a@b secret.txt out.txt",
    "echo the password is wrong && unset API_KEY && train",
];

#[test]
fn a_command_is_masked_as_words_as_one_line_and_inside_a_script() {
    for commands in [COMMANDS, HARMLESS_COMMANDS] {
        check(commands, |command| mask_split_at(" ", command));
        check(commands, mask_command);
        check(commands, |command| mask_words(["sh", "-c", command]).remove(2));
        check(commands, |command| mask_code(&format!("!{command}"))[1..].to_owned());
        check(commands, |command| mask_code(&format!("! {command}"))[2..].to_owned());
    }
}

#[test]
fn words_with_spaces_and_quotes_are_masked() {
    let commands = [
        "train|--password|«two 'words'»|--token=«a b;c»|db.password=«x y»||last",
        "curl|-H|Authorization: Bearer «abc»|-H|X-Api-Key: «abc»|-H|Authorization: Basic «abc=»",
        "bash|-lc|export API_TOKEN=«abc»; train --password '«a b»' --secret=\"«c\\\"d»\" && NO_TOKEN= true",
        "python|-c|import wandb; wandb.login(key='«0123456789abcdef0123»'); connect(password=\"«abc»\", port=1)",
        "python3|-u|-c|key = 1; option('password', '«abc»')|next",
        "train|--config|{\"password\": \"«abc»\", \"max_tokens\": 3}",
        "sh|-c|train --config \"{\\\"api_key\\\": \\\"«abc»\\\"}\"",
    ];
    check(&commands, |command| mask_split_at("|", command));
}

#[test]
fn well_known_tokens_are_masked_under_any_name() {
    let tokens = [
        token("hf_", &"aBc".repeat(11)),
        token("ghp_", &"a1B".repeat(12)),
        token("sk-", &format!("proj-{}", "a1B".repeat(8))),
        token("AKIA", &"ABCD".repeat(4)),
        token("eyJ", "hbGciOiJIUzI1NiJ9.e30.abc-def"),
    ];
    for token in tokens {
        check(&[&format!("train {token} --with={token}")], mask_command);
        check(&[&format!("login(\"{token}\")")], mask_code);
    }
}

#[test]
fn what_an_older_recorder_left_of_a_secret_is_masked() {
    for end in ["postgres://user:«sec»", "«hf_aBcD»", "--password '«two wo»", "?token=«ab»"] {
        let (plain, _) = plain_and_masked(end);
        let script = format!("{} {end}", "x".repeat(255 - plain.len()));
        check(&[&format!("sh|-c|{script}|next")], |command| mask_split_at("|", command));
        check(&[&format!("sh -c {script}")], mask_command);
    }
}

#[test]
fn a_cell_loses_its_secrets_and_keeps_its_code() {
    let cells = [
        "password = '«abc»'\nAPI_KEY: str = f\"«abc»\"\nlogin(token=\"«abc»\", add=True)",
        "os.environ[\"WANDB_API_KEY\"] = \"«abc»\"\nos.environ.setdefault('HF_TOKEN', '«abc»')",
        "config = {'db': {'password': '«a\\'b»'}, \"key\": \"loss\"}",
        "secret = (\n    '«abc»'\n)\nget(url, auth=('ada', '«Abc1»'), headers={'Authorization': '«Bearer abc»'})",
        "run(['train', '--password', '«abc»', '--token', '--fast'])\nos.system('API_TOKEN=«abc» train')",
        "%env HF_TOKEN=«abc»\n%env API_KEY «abc»\n# don't share: password = '«abc»'",
        "%%bash\nexport API_TOKEN=«abc»\ntrain --password \\\n  «abc»",
        "%%writefile db.yaml\npassword: «abc»\nport: 1",
        "script = '''\nDB_PASSWORD=«abc» train\n'''\nengine('postgresql://ada:«abc»@host/db')",
        "password = getpass('Password: ')\nlogin(token=token)\ntoken = tokens[0]\nprint('token=' + token, 'end')",
        "sorted(rows, key=len)\nrow.get(key='layer1')\ncolumns = ['password', 'email']\nurl = f'/?token={token}'",
        "pat = r'(a|B)+'\nif token == ')': pass",
        "tokenizer.pad_token = '[PAD]'\nfor token in tokens:\n    pass\nif password:\n    'documented'",
    ];
    check(&cells, mask_code);
}

#[test]
fn every_string_that_python_gives_to_a_secret_is_masked() {
    let cells = [
        "user, password = '«ada»', '«abc»'\nname = 'ada'",
        "parser.add_argument('-p', \"--password\", default=\"«abc»\", help='Of the database')",
        "api_key = SecretStr('«abc»')\n# option('password', '«abc»')\nclient(api_key=str('«abc»'), model='large')",
        "password = os.getenv('PW') or '«abc»'\npw = os.environ.get('DB_PASSWORD', '«abc»')",
        "password: str='«abc»'\ndef connect(password: str='«abc»', host='north'): pass",
        "password = \\\n  '«abc»'\nsecret = ('«abc»'\n  '«def»')\nconfig = {'password':\n  '«abc»', 'host': 'north'}",
        "reader.option('password', '«abc»').option('user', 'ada')\nconf.set('fs.s3a.secret.key', '«abc»')",
        "API_KEYS = [\n  '«abc»',  # the first\n  '«def»',\n]\nftp.login('«ada»', '«abc»')",
        "%%writefile train.py\nfor token in tokens: password = str('«abc»')",
        "password = os.environ['PW']\ntoken = open('token.txt').read().strip()",
        "parser.add_argument('--max-tokens', default='512')\nif token: kind = 'word'\n# Set API_KEY before this.",
    ];
    check(&cells, mask_code);
}

#[test]
fn a_secret_of_several_lines_keeps_them() {
    assert_eq!(mask_code("secret = '''a\nb\nc'''\nrun()"), "secret = '''***\n\n'''\nrun()");
    let pem =
        |body: &str| format!("text = '''-----BEGIN RSA {0} KEY-----{body}-----END RSA {0} KEY-----'''", "PRIVATE");
    assert_eq!(mask_code(&pem("\nabc\ndef\n")), pem("***\n\n\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_keeps_its_lines_and_its_words(
        pieces in proptest::collection::vec(proptest::sample::select(vec![
            "--password", "token", "-p", "-u", "curl", "login", "Bearer", "=", ":", ",", " ", "\n", "'", "\"", "'''",
            "\\", "(", ")", "!", "python|-c|", "]", "a://", "@", "/", "?", "é", "x", "#", "|", "|", "-----BEGIN PRIVATE", " KEY-----",
        ]), 0..24),
    ) {
        let text = pieces.concat();
        prop_assert_eq!(mask_code(&text).matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(mask_words(text.split('|')).len(), text.split('|').count());
    }
}

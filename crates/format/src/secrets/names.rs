//! Judges by the name of an option, variable or field whether its value is a secret.

use super::shapes::looks_random;

const PASSWORD_ENDINGS: [&str; 9] =
    ["password", "passwd", "passphrase", "secret", "apikey", "secretkey", "accesskey", "authorization", "cookie"];

/// These name a secret only in some company: compare `--api-key` with `--sort-key`.
const AMBIGUOUS: [&str; 5] = ["key", "pass", "auth", "credential", "credentials"];

const WEAK_HINTS: [&str; 8] = ["token", "tokens", "keys", "secrets", "passwords", "login", "bearer", "pat"];

/// What a secret is for.
const SECRET_QUALIFIERS: &str = "access account admin anthropic api app auth aws azure clearml client comet db \
    encryption gcp github gitlab google hf hub licence license master mlflow neptune openai private proxy root service \
    signing slack smtp ssh subscription user wandb";

/// What the keys and tokens of data and models are for.
const HARMLESS_QUALIFIERS: &str = "blank bos cache checkpoint class cls column dataset drop end eod eos eot first \
    group ignore image index initializer input instance label last loss mask max metric min model monitor next num \
    output pad partition per placeholder pooling primary prompt public sep sort special split start stop target text unk";

/// A name that begins so is a switch, and the word after it is not its value.
const SWITCHES: [&str; 8] = ["no", "use", "ask", "with", "without", "skip", "is", "has"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspicion {
    /// `--password`
    Certain,
    /// `--ssh-key`, which may also be given a file.
    UnlessFile,
    /// `--token`, which may also be given a token of a model's vocabulary.
    Likely,
    /// `--project-key`, which may also be given a plain word.
    Possible,
    /// `--key-dim`
    Unlikely,
}

impl Suspicion {
    /// `None` for a name that has nothing to do with secrets.
    pub fn of(name: &str) -> Option<Self> {
        let words = words_of(name);
        let (last, qualifiers) = words.split_last()?;
        let last = last.as_str();
        let is_password = |word: &str| PASSWORD_ENDINGS.iter().any(|ending| word.ends_with(ending));
        let is_qualified_by = |list: &str| list.split(' ').any(|known| qualifiers.iter().any(|word| word == known));
        let is_hint = |word: &str| is_password(word) || AMBIGUOUS.contains(&word) || WEAK_HINTS.contains(&word);
        let is_switch = qualifiers.first().is_some_and(|first| SWITCHES.contains(&first.as_str()));
        let is_likely = last.ends_with("token") || last == "pwd" || last == "pw";
        let is_variable = !name.contains(|c: char| c.is_ascii_lowercase());

        if is_switch || !(is_password(last) || is_likely || AMBIGUOUS.contains(&last)) {
            return words.iter().any(|word| is_hint(word)).then_some(Self::Unlikely);
        }
        Some(if is_password(last) || is_qualified_by("secret") {
            Self::Certain
        } else if is_qualified_by(SECRET_QUALIFIERS) {
            Self::UnlessFile
        } else if is_qualified_by(HARMLESS_QUALIFIERS) || name == "key" {
            // A bare `key` is mostly a dictionary's, or that of `sorted`.
            Self::Unlikely
        } else if is_likely || is_variable || (qualifiers.is_empty() && matches!(last, "key" | "pass")) {
            Self::Likely
        } else {
            Self::Possible
        })
    }

    pub fn is_secret(self, value: &str) -> bool {
        if is_placeholder(value) {
            return false;
        }
        let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start));
        let is_small_number = value.len() <= 4 && value.parse::<f64>().is_ok();
        let is_punctuation = value.bytes().all(|byte| byte.is_ascii_punctuation());
        let is_special_token = value.starts_with(['<', '[']) && value.ends_with(['>', ']']);
        let is_setting = is_path || is_small_number || is_punctuation || is_special_token;
        let is_plain_word = value.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-./".contains(&byte));
        match self {
            Self::Certain => true,
            Self::UnlessFile => !is_path || looks_random(value),
            Self::Likely => !is_setting || looks_random(value),
            Self::Possible => !is_setting && (!is_plain_word || looks_random(value)),
            Self::Unlikely => !value.contains('/') && looks_random(value),
        }
    }
}

/// Nothing, a switch's setting, or a variable that stands for the secret.
pub fn is_placeholder(value: &str) -> bool {
    let is_switch = ["", "true", "false", "none", "null"].iter().any(|word| value.eq_ignore_ascii_case(word));
    let is_upper_case = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_variable = value.strip_prefix('$').is_some_and(|name| name.starts_with(['{', '(']) || is_upper_case(name));
    let is_format_field = value.starts_with('{') && value.ends_with('}') && !value.contains('"');
    is_switch || is_variable || is_format_field
}

/// Splits at signs and in `camelCase`, and drops the number of `API_KEY_2`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    spaced.split_ascii_whitespace().map(str::to_owned).collect()
}

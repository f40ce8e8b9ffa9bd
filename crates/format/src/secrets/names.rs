//! Judges by the name of an option, variable or field whether its value is a secret.

use super::shapes::{is_placeholder, looks_random};

const PASSWORD_ENDINGS: &str =
    "password passwords passwd passphrase passcode secret apikey secretkey accesskey authorization cookie";

/// These name a secret only in some company: compare `--api-key` with `--sort-key`.
const AMBIGUOUS: &str = "key pass auth credential credentials creds";

const WEAK_HINTS: &str = "tokens keys secrets login bearer pat";

/// What a secret is for.
const SECRET_QUALIFIERS: &str = "access account admin anthropic api app auth aws azure clearml client comet db \
    encryption gcp github gitlab google hf hub licence license master mlflow neptune openai private proxy root service \
    signing slack smtp ssh subscription user wandb";

/// What the keys and tokens of data and models are for.
const HARMLESS_QUALIFIERS: &str = "blank bos cache checkpoint class cls column dataset drop end eod eos eot first \
    group ignore image index initializer input instance label last loss mask max metric min model monitor next num \
    output pad partition per placeholder pooling primary prompt public sep sort special split start stop target text unk";

/// A name that begins so is a switch, and the word after it is not its value.
const SWITCHES: &str = "no ask without skip is has";

/// A name that begins so may be a switch, or take the secret.
const SWITCHES_OR_OPTIONS: &str = "use with";

/// After a secret's word, these name something about the secret: `--password-file`, `--api-key-env`.
const PROPERTIES: &str = "bits cmd col column command count dim dir endpoint env expiry fd field file format header \
    jar json len length limit max method min mode name path pem policy prompt required size stdin timeout ttl txt type \
    uri url var yaml yml";

/// From the strongest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
        let at = words.iter().rposition(|word| is_secret_word(word))?;
        let (word, after) = (words[at].as_str(), &words[at + 1..]);
        let has_any_of = |list: &str| words.iter().any(|it| it != word && is_in(list, it));
        let is_password = is_password(word) || has_any_of("secret password passwd");
        let is_switch = at > 0 && is_in(SWITCHES, &words[0]);

        Some(if is_switch || after.iter().any(|word| is_in(PROPERTIES, word)) {
            Self::Unlikely
        } else if at > 0 && is_in(SWITCHES_OR_OPTIONS, &words[0]) {
            if is_password { Self::Likely } else { Self::Possible }
        } else if is_password {
            if after.is_empty() { Self::Certain } else { Self::UnlessFile }
        } else if !after.is_empty() || is_in(WEAK_HINTS, word) {
            let is_qualified = has_any_of(SECRET_QUALIFIERS) && !has_any_of(HARMLESS_QUALIFIERS);
            if is_qualified { Self::Likely } else { Self::Unlikely }
        } else if has_any_of(SECRET_QUALIFIERS) {
            Self::UnlessFile
        } else if has_any_of(HARMLESS_QUALIFIERS) || name == "key" {
            // A bare `key` is mostly a dictionary's, or that of `sorted`.
            Self::Unlikely
        } else if is_token(word) || is_variable(name) || (at == 0 && matches!(word, "key" | "pass")) {
            Self::Likely
        } else {
            Self::Possible
        })
    }

    /// Whether the name leaves no doubt that it is a secret's.
    pub fn is_strong(self) -> bool {
        matches!(self, Self::Certain | Self::UnlessFile)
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

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn is_password(word: &str) -> bool {
    PASSWORD_ENDINGS.split(' ').any(|ending| word.ends_with(ending))
}

fn is_token(word: &str) -> bool {
    word.ends_with("token") || word == "pwd" || word == "pw"
}

fn is_secret_word(word: &str) -> bool {
    is_password(word) || is_token(word) || is_in(AMBIGUOUS, word) || is_in(WEAK_HINTS, word)
}

/// Written as the variables of the environment are.
pub fn is_variable(name: &str) -> bool {
    !name.contains(|c: char| c.is_ascii_lowercase())
}

/// Splits at signs, in `camelCase` and in `dbpass`, and drops the number of `API_KEY_2`.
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
    spaced.split_ascii_whitespace().flat_map(split_joined).map(str::to_owned).collect()
}

/// `wandbkey` is two words, and `monkey` is one.
fn split_joined(word: &str) -> Vec<&str> {
    let endings = ["key", "keys", "pass", "pw", "pwd", "token", "creds"];
    let mut beginnings = endings.into_iter().filter_map(|ending| word.strip_suffix(ending));
    match beginnings.find(|beginning| is_in(SECRET_QUALIFIERS, beginning) && !is_password(word)) {
        Some(beginning) => vec![beginning, &word[beginning.len()..]],
        None => vec![word],
    }
}

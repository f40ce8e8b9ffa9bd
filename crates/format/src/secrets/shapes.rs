//! Secrets that are known by their own form, whatever they are called.

use std::ops::Range;

use super::characters::{WORD_BREAK, is_blank};

/// Those of Hugging Face, GitHub, GitLab, OpenAI and Anthropic, Stripe, Slack, AWS, Google, any JSON Web Token, PyPI,
/// npm, NVIDIA, and Weights & Biases.
const TOKEN_PREFIXES: &str = "hf_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- sk- sk_live_ xoxb- xoxp- AKIA ASIA AIza \
    eyJ pypi- npm_ nvapi- wandb_v1_";

/// The rest of such a URL is all that is needed to post to it.
const WEBHOOKS: [&str; 2] = ["hooks.slack.com/services/", "discord.com/api/webhooks/"];

/// In these, `:` and `@` give an image's tag and digest.
const IMAGE_SCHEMES: [&str; 4] = ["docker", "oras", "library", "shub"];

/// Older recorders cut a word after so many characters without masking it, which may have left half of a secret.
const CUT_AT: usize = 256;

/// Unlike the words and numbers that people choose.
pub fn looks_random(value: &str) -> bool {
    let is_uuid = value.len() >= 32 && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_uuid || has_random_run(value, 16)
}

fn has_random_run(value: &str, min_length: usize) -> bool {
    const LONGER_THAN_WORDS: usize = 24;
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let is_mixed = run.contains(|c: char| c.is_ascii_digit()) && run.contains(|c: char| c.is_ascii_alphabetic());
        run.len() >= if is_mixed { min_length } else { LONGER_THAN_WORDS }
    })
}

/// The secret that begins with the name at this place.
pub fn find(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    token(text, name.clone())
        .or_else(|| url_password(text, name.clone()))
        .or_else(|| webhook(text, name.start))
        .or_else(|| private_key(text, name))
}

fn may_be_cut(text: &str, end: usize) -> bool {
    end >= CUT_AT && text[end..].chars().next().is_none_or(|next| next == WORD_BREAK || next == ' ')
}

fn token(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    let word = &text[name.clone()];
    let tail = TOKEN_PREFIXES.split(' ').find_map(|prefix| word.strip_prefix(prefix))?;
    let is_whole = tail.len() >= 16 && has_random_run(tail, 12);
    let is_aws_key = word.starts_with("AKIA") && tail.len() == 16;
    let is_cut = may_be_cut(text, name.end) && tail.contains(|c: char| c.is_ascii_uppercase());
    (is_whole || is_aws_key || is_cut).then_some(name)
}

fn url_from(text: &str, start: usize) -> &str {
    text[start..].split(|c| is_blank(c) || c == '"' || c == '\'').next().unwrap_or_default()
}

/// `scheme://user:password@host`, or `scheme://token@host`.
fn url_password(text: &str, scheme: Range<usize>) -> Option<Range<usize>> {
    if !text[scheme.end..].starts_with("://") || IMAGE_SCHEMES.contains(&&text[scheme.clone()]) {
        return None;
    }
    let start = scheme.end + "://".len();
    let url = url_from(text, start);
    let url = url.split_once("://").map_or(url, |(before_next_url, _)| before_next_url);
    let authority = url.split('/').next()?;
    let Some(colon) = authority.find(':').filter(|_| !url.starts_with('[')) else {
        let (user, _) = authority.split_once('@')?;
        return looks_random(user).then_some(start..start + user.len());
    };
    let is_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit()) || is_placeholder(port);
    let end = match authority.rfind('@') {
        // `user@host:port`
        Some(at) if at < colon => return None,
        Some(at) => at,
        None if is_port(&authority[colon + 1..]) => return None,
        // A password may have a slash that was not escaped.
        None => url.rfind('@').or(may_be_cut(text, start + url.len()).then_some(url.len()))?,
    };
    let user = &url[..colon];
    let password = &url[colon + 1..end];
    if looks_random(user) {
        return Some(start..start + end);
    }
    (!is_placeholder(password)).then_some(start + colon + 1..start + end)
}

/// `user:password@host`, with no scheme.
pub fn address_password(text: &str, user: Range<usize>) -> Option<Range<usize>> {
    let is_in_path = text[..user.start].ends_with('/');
    if is_in_path || !text[user.end..].starts_with(':') || &text[user.clone()] == "mailto" {
        return None;
    }
    let start = user.end + 1;
    let (password, host) = url_from(text, start).rsplit_once('@')?;
    // Unlike an image's digest, or the 5 of `val:accuracy@5`.
    let is_named = host.starts_with(|c: char| c.is_ascii_alphabetic()) && !host.starts_with("sha256:");
    let is_host = is_named || host.matches('.').count() == 3;
    let is_password = !is_placeholder(password) && !password.starts_with('/') && !password.contains("://");
    (is_host && is_password).then_some(start..start + password.len())
}

fn webhook(text: &str, at: usize) -> Option<Range<usize>> {
    let start = at + WEBHOOKS.iter().find(|address| text[at..].starts_with(**address))?.len();
    let path = url_from(text, start);
    (!is_placeholder(path)).then_some(start..start + path.len())
}

/// What lies between the two lines of a PEM block.
fn private_key(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    let heading = text[..name.end].strip_suffix(" PRIVATE KEY-----")?;
    heading.rsplit(' ').take(2).find(|word| word.ends_with("-----BEGIN"))?;
    let word = text[name.end..].split(WORD_BREAK).next()?;
    let body = word.split("-----END").next()?;
    Some(name.end..name.end + body.len())
}

/// Nothing, a switch's setting, or a variable that stands for the secret.
pub fn is_placeholder(value: &str) -> bool {
    let is_switch = ["", "true", "false", "none", "null"].iter().any(|word| value.eq_ignore_ascii_case(word));
    let is_upper_case = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_expansion = value.strip_prefix('$').is_some_and(|name| name.starts_with(['{', '(']) || is_upper_case(name));
    let is_format_field = value.starts_with('{') && value.ends_with('}') && !value.contains('"');
    is_switch || is_expansion || is_format_field
}

//! Finds the strings that Python code gives to a secret's name, however far from the name they stand.
//!
//! Every string counts in the value of such a name, and in a call whose function or first argument is such a name.

use std::ops::Range;

use super::characters::{WORD_BREAK, is_in_name, opening_quote};
use super::names::Suspicion;
use super::values::{is_string_prefix, length_until};

/// Their first argument says where a secret is, or how it is written.
const LOOKUPS: &str = "Path decode encode get get_secret getenv getpass input open pop read_text split strip";

/// Arguments of `add_argument` that describe an option.
const DESCRIPTIONS: [&str; 5] = ["help", "dest", "metavar", "action", "nargs"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Name,
    String,
    Open,
    Close,
    Comma,
    Colon,
    Equals,
    /// Of a statement.
    End,
    Other,
}

#[derive(Clone, Copy)]
struct Token<'a> {
    kind: Kind,
    /// Of a string, what is between the quotes.
    text: &'a str,
    start: usize,
    /// How many brackets it is in. A bracket is not in itself.
    depth: usize,
}

pub fn find_in_cell(cell: &str) -> Vec<Range<usize>> {
    find(cell, 0..cell.len())
}

/// Looks into the argument of `python -c`.
pub fn find_in_command(command: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut is_python = false;
    let mut previous = "";
    let mut start = 0;
    for word in command.split(WORD_BREAK) {
        if is_python && previous == "-c" {
            secrets.extend(find(command, start..start + word.len()));
        }
        is_python = word.contains("python") || (is_python && word.starts_with('-'));
        previous = word;
        start += word.len() + 1;
    }
    secrets
}

fn find(text: &str, code: Range<usize>) -> Vec<Range<usize>> {
    let (tokens, comments) = tokenize(text, code);
    let mut secrets = find_in_tokens(&tokens);
    // A comment may be code that was switched off.
    for comment in comments {
        secrets.extend(find_in_tokens(&tokenize(text, comment).0));
    }
    secrets
}

/// Also returns where the comments are.
fn tokenize(text: &str, code: Range<usize>) -> (Vec<Token<'_>>, Vec<Range<usize>>) {
    let mut tokens = Vec::new();
    let mut comments = Vec::new();
    let mut depth = 0usize;
    let mut at = code.start;
    while let Some(next) = text[at..code.end].chars().next() {
        let rest = &text[at..code.end];
        if let Some((content, length)) = string_at(rest) {
            tokens.push(Token { kind: Kind::String, text: &rest[content.clone()], start: at + content.start, depth });
            at += length;
            continue;
        }
        let line_length = || rest.find('\n').unwrap_or(rest.len());
        let (kind, length) = match next {
            '#' => {
                comments.push(at + rest.len() - rest.trim_start_matches('#').len()..at + line_length());
                (None, line_length())
            }
            '=' | '!' | '<' | '>' if rest[1..].starts_with('=') => (Some(Kind::Other), 2),
            '!' => (None, line_length()),
            '\\' if rest[1..].starts_with('\n') => (None, 2),
            '\n' | ';' if depth == 0 => (Some(Kind::End), 1),
            '(' | '[' | '{' => (Some(Kind::Open), 1),
            ')' | ']' | '}' => (Some(Kind::Close), 1),
            ',' => (Some(Kind::Comma), 1),
            ':' => (Some(Kind::Colon), 1),
            '=' => (Some(Kind::Equals), 1),
            _ if next.is_whitespace() => (None, next.len_utf8()),
            // The apostrophe of "don't" opens no string.
            _ if is_in_name(next) => {
                (Some(Kind::Name), rest.find(|c| !is_in_name(c) && c != '\'').unwrap_or(rest.len()))
            }
            _ => (Some(Kind::Other), next.len_utf8()),
        };
        depth = depth.saturating_sub(usize::from(kind == Some(Kind::Close)));
        tokens.extend(kind.map(|kind| Token { kind, text: &rest[..length], start: at, depth }));
        depth += usize::from(kind == Some(Kind::Open));
        at += length;
    }
    (tokens, comments)
}

/// Where the content of the string that begins here is, and the length of the whole string.
fn string_at(text: &str) -> Option<(Range<usize>, usize)> {
    let quoted = text.trim_start_matches(is_string_prefix);
    let quote = opening_quote(quoted)?;
    let start = text.len() - quoted.len() + quote.len();
    let is_end = |rest: &str| rest.starts_with(quote) || (quote.len() == 1 && rest.starts_with('\n'));
    let end = start + length_until(&text[start..], is_end);
    Some((start..end, if text[end..].starts_with(quote) { end + quote.len() } else { end }))
}

fn find_in_tokens(tokens: &[Token]) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    for statement in tokens.split(|token| token.kind == Kind::End) {
        for (at, token) in statement.iter().enumerate() {
            let (before, after) = (&statement[..at], &statement[at + 1..]);
            let found = match token.kind {
                Kind::Equals if token.depth == 0 => assignment(before, after),
                Kind::Equals | Kind::Colon if token.depth > 0 => named_item(before, after, token.depth),
                Kind::Open if token.text == "(" => call(before, after, token.depth + 1),
                _ => None,
            };
            let Some((suspicion, value)) = found else { continue };
            let strings = literals(value).filter(|string| suspicion.is_secret(string.text));
            secrets.extend(strings.map(|string| string.start..string.start + string.text.len()));
        }
    }
    secrets
}

/// What a name makes of the strings among some tokens.
type Suspects<'t, 'a> = (Suspicion, &'t [Token<'a>]);

fn suspicion_of(token: &Token) -> Option<Suspicion> {
    let is_name = matches!(token.kind, Kind::Name | Kind::String) && token.text.chars().all(is_in_name);
    is_name.then(|| Suspicion::of(token.text))?
}

/// `name = …`, `other, name = …`, `name: type = …` or `environ["NAME"] = …`.
fn assignment<'t, 'a>(before: &[Token], after: &'t [Token<'a>]) -> Option<Suspects<'t, 'a>> {
    // The condition of `if token: name = …` is no target.
    let has_condition = before.first().is_some_and(|first| ["if", "elif", "for", "while"].contains(&first.text));
    let colon = before.iter().rposition(|token| token.kind == Kind::Colon).filter(|_| has_condition);
    let targets = &before[colon.unwrap_or(0)..];
    Some((targets.iter().filter_map(suspicion_of).min()?, after))
}

/// `name=…` or `name: type = …` among arguments, or `"name": …` in a dictionary.
fn named_item<'t, 'a>(before: &[Token], after: &'t [Token<'a>], depth: usize) -> Option<Suspects<'t, 'a>> {
    let suspicion = suspicion_of(before.last()?)?;
    let is_inside = |token: &&Token| token.depth > depth || (token.depth == depth && token.kind != Kind::Comma);
    Some((suspicion, &after[..after.iter().take_while(is_inside).count()]))
}

/// `option("name", …)`, `add_argument("-n", "--name", …)`, or `login(…)` up to its first keyword.
fn call<'t, 'a>(before: &[Token], after: &'t [Token<'a>], depth: usize) -> Option<Suspects<'t, 'a>> {
    let function = function_name(before.last()?)?;
    let arguments = &after[..after.iter().take_while(|token| token.depth >= depth).count()];
    let takes_secret =
        function == "login" || function.ends_with("Auth") || Suspicion::of(function).is_some_and(Suspicion::is_strong);
    if takes_secret && !is_lookup(function) {
        let positional = arguments.iter().take_while(|token| token.kind != Kind::Equals).count();
        return Some((Suspicion::UnlessFile, &arguments[..positional]));
    }
    let is_name = |(at, pair): &(usize, &[Token])| {
        (pair[0].kind, pair[1].kind) == (Kind::String, Kind::Comma) && (*at == 0 || pair[0].text.starts_with('-'))
    };
    let names: Vec<_> = arguments.chunks_exact(2).enumerate().take_while(is_name).collect();
    let suspicion = names.iter().filter_map(|(_, pair)| suspicion_of(&pair[0])).min()?;
    Some((suspicion, &arguments[2 * names.len()..]))
}

fn function_name<'a>(token: &Token<'a>) -> Option<&'a str> {
    token.text.rsplit('.').next().filter(|_| token.kind == Kind::Name)
}

fn is_lookup(function: &str) -> bool {
    LOOKUPS.split(' ').any(|known| known == function)
}

/// The strings, but for those that only name or describe something.
fn literals<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t Token<'a>> {
    let is_literal = move |&at: &usize| {
        let is_key = tokens.get(at + 1).is_some_and(|next| next.kind == Kind::Colon);
        let is_label = match tokens[..at] {
            [.., owner, Token { text: "[", .. }] => {
                owner.kind == Kind::Close || (owner.kind == Kind::Name && !["or", "else", "in"].contains(&owner.text))
            }
            [.., function, Token { text: "(", .. }] => function_name(&function).is_some_and(is_lookup),
            [.., keyword, Token { kind: Kind::Equals, .. }] => DESCRIPTIONS.contains(&keyword.text),
            _ => false,
        };
        tokens[at].kind == Kind::String && !is_key && !is_label
    };
    (0..tokens.len()).filter(is_literal).map(move |at| &tokens[at])
}

//! The value of `sasl.jaas.config`: `MODULE FLAG NAME=VALUE ... ;`, in the tokens of Java's `StreamTokenizer`.
//!
//! No error quotes any of it.

use std::collections::BTreeMap;

use super::properties::{Properties, Property};
use crate::Result;

pub const KEY: &str = "sasl.jaas.config";

#[derive(Default)]
pub struct Jaas {
    /// The class without its package, which shaded jars change.
    pub module: String,
    pub options: BTreeMap<String, String>,
}

#[derive(PartialEq)]
enum Token {
    Text(String),
    Equals,
    End,
}

impl Jaas {
    /// Empty if the property is not set.
    pub fn new(properties: &Properties) -> Result<Self> {
        properties.get(KEY).map_or_else(|| Ok(Self::default()), Self::of)
    }

    fn of(property: &Property) -> Result<Self> {
        Self::parse(property.text()?).map_err(|why| {
            property.wrong(why).with_hint(
                "write MODULE required username=\"NAME\" password=\"PASSWORD\"; on one line, or end each line but the \
                 last with a backslash",
            )
        })
    }

    /// The option, or the property among `keys` that means the same, whichever was set last.
    pub fn option_or<'a>(&'a self, name: &str, properties: &'a Properties, keys: &[&str]) -> Result<Option<&'a str>> {
        let is_newer = properties.newest(&[keys, &[KEY]].concat()).is_some_and(|newest| newest.key == KEY);
        match (self.options.get(name), properties.newest(keys)) {
            (Some(option), other) if is_newer || other.is_none() => Ok(Some(option)),
            (_, other) => other.map(Property::text).transpose(),
        }
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let tokens = tokens(text)?;
        let Some(end) = tokens.iter().position(|token| *token == Token::End) else {
            return Err("does not end with a semicolon");
        };
        if end + 1 < tokens.len() {
            return Err("goes on after its semicolon, but may hold only one login module");
        }
        let flags = ["required", "requisite", "sufficient", "optional"];
        match &tokens[..end] {
            [Token::Text(class), Token::Text(flag), options @ ..] if flags.contains(&&*flag.to_lowercase()) => {
                let options = options.chunks(3).map(|option| match option {
                    [Token::Text(name), Token::Equals, Token::Text(value)] => Ok((name.clone(), value.clone())),
                    _ => Err("has an option that is not NAME=\"VALUE\""),
                });
                let module = class.rsplit('.').next().unwrap_or_default().into();
                Ok(Self { module, options: options.collect::<Result<_, _>>()? })
            }
            _ => Err("does not start with a login module and the word required"),
        }
    }
}

fn tokens(mut rest: &str) -> Result<Vec<Token>, &'static str> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start();
        let Some(first) = rest.chars().next() else { return Ok(tokens) };
        let token;
        (token, rest) = match first {
            '/' => {
                let (comment, end) = rest.strip_prefix("/*").map_or((rest, "\n"), |comment| (comment, "*/"));
                rest = comment.split_once(end).map_or("", |(_, after)| after);
                continue;
            }
            '=' => (Token::Equals, &rest[1..]),
            ';' => (Token::End, &rest[1..]),
            '"' | '\'' => quoted(&rest[1..], first).ok_or("has a quote that is not closed")?,
            '“' | '”' | '„' | '‘' | '’' => return Err("has typographic quotes in place of plain ones"),
            _ => {
                let end = rest.find(|letter: char| letter.is_whitespace() || "=;\"'".contains(letter));
                let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
                (Token::Text(word.into()), after)
            }
        };
        tokens.push(token);
    }
}

/// The text up to `quote`, with the escapes of C, and what follows.
fn quoted(text: &str, quote: char) -> Option<(Token, &str)> {
    let mut value = String::new();
    let mut letters = text.chars();
    loop {
        value.push(match letters.next()? {
            letter if letter == quote => return Some((Token::Text(value), letters.as_str())),
            '\\' => match letters.next()? {
                first @ '0'..='7' => {
                    let mut code = first.to_digit(8)?;
                    for _ in 0..if first <= '3' { 2 } else { 1 } {
                        let Some(digit) = letters.clone().next().and_then(|next| next.to_digit(8)) else { break };
                        code = code * 8 + digit;
                        letters.next();
                    }
                    char::from_u32(code)?
                }
                other => "abtnvfr".find(other).map_or(other, |rank| char::from(7 + rank as u8)),
            },
            letter => letter,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_quotes_escapes_and_comments() {
        let text = r#"a.b.PlainLoginModule REQUIRED /* c; */ username = bob-1 password='p"; \'\\\t\101//' ; // d"#;
        let jaas = Jaas::parse(text).unwrap();
        assert_eq!(jaas.module, "PlainLoginModule");
        assert_eq!(Vec::from_iter(jaas.options.values()), ["p\"; '\\\tA//", "bob-1"]);
    }

    #[test]
    fn says_what_is_wrong() {
        for (text, why) in [
            ("M required a=\"b\"", "semicolon"),
            ("M required a=\"b;", "not closed"),
            ("M required a=“b”;", "typographic"),
            ("M a=b;", "required"),
            ("M required a;", "option"),
            ("M required; N required;", "only one"),
        ] {
            assert!(Jaas::parse(text).err().unwrap().contains(why), "{text}");
        }
    }
}

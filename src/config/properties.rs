//! Properties from several places, each with where it came from. The last one set wins.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

use super::file;
use super::keys::{is_secret, known_key};
use crate::{Code, Error, Result, text_file};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Text that `Debug` does not show, and that has no `Display`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Someone else's `text`, fit to show even if they echoed the secret in it.
    pub fn hidden_in(&self, text: &str) -> String {
        if self.0.is_empty() { text.into() } else { text.replace(&self.0, "<hidden>") }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<hidden>")
    }
}

#[derive(Clone, Default)]
pub struct Properties(Vec<Property>);

#[derive(Clone)]
pub struct Property {
    pub key: &'static str,
    value: String,
    /// Such as `client.properties line 3`. Empty for one that a program set.
    origin: String,
    /// Why the value cannot be used. That does no harm if it is replaced, or never needed.
    flaw: Option<Error>,
}

impl Properties {
    pub fn set(&mut self, key: &str, value: &str, origin: &str) {
        let Some(key) = known_key(key.trim()) else { return };
        self.put(Property::new(key, value, origin));
    }

    /// Sets `key` to the `value` of the environment variable `name`.
    pub fn set_from_variable(&mut self, key: &'static str, value: &OsStr, name: &str) {
        // The line end comes from a secret's file, or from an env file saved on Windows.
        let property = Property::new(key, value.to_string_lossy().trim_end_matches(['\r', '\n']), name);
        let flaw = value.to_str().is_none().then(|| {
            Error::invalid(Code::Config, format!("{name} has bytes that are not UTF-8 text"))
                .with_hint("set the variable in UTF-8; `iconv -f WINDOWS-1252 -t UTF-8` converts from that encoding")
        });
        self.put(property.with_flaw(flaw));
    }

    fn put(&mut self, property: Property) {
        self.0.retain(|earlier| earlier.key != property.key);
        self.0.push(property);
    }

    pub fn read_file(&mut self, path: &Path) -> Result<()> {
        self.read_text(&text_file::read(path, MAX_FILE_BYTES)?, &text_file::name(path))
    }

    pub(super) fn read_text(&mut self, text: &str, name: &str) -> Result<()> {
        file::read(text, name)?.into_iter().for_each(|property| self.put(property));
        Ok(())
    }

    /// Of several names for one setting, the one that was set last, unless it was set to nothing.
    pub fn newest(&self, keys: &[&str]) -> Option<&Property> {
        debug_assert!(keys.iter().all(|key| known_key(key).is_some()), "{keys:?}");
        self.0.iter().rfind(|property| keys.contains(&property.key)).filter(|property| !property.is_blank())
    }

    pub fn get(&self, key: &str) -> Option<&Property> {
        self.newest(&[key])
    }

    pub fn is_blank(&self, key: &str) -> bool {
        self.0.iter().any(|property| property.key == key && property.is_blank())
    }

    pub fn text(&self, key: &str) -> Result<Option<&str>> {
        self.get(key).map(Property::text).transpose()
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.get(key).map(|property| property.one_of(&[("true", true), ("false", false)])).transpose()
    }

    /// Fails on the first of `keys` that is set, since going on without it could give a weaker connection.
    pub fn forbid(&self, keys: &[&str]) -> Result<()> {
        match keys.iter().find_map(|key| self.get(key)) {
            Some(property) => Err(property.unsupported()),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self
            .0
            .iter()
            .map(|Property { key, value, .. }| (key, if is_secret(key, value) { "<hidden>" } else { value }));
        formatter.debug_map().entries(shown).finish()
    }
}

impl Property {
    pub(super) fn new(key: &'static str, value: &str, origin: &str) -> Self {
        let value = if is_secret(key, value) { value } else { value.trim() };
        Self { key, value: value.into(), origin: origin.into(), flaw: None }
    }

    pub(super) fn with_flaw(self, flaw: Option<Error>) -> Self {
        Self { flaw, ..self }
    }

    fn is_blank(&self) -> bool {
        self.value.is_empty() && self.flaw.is_none()
    }

    pub fn text(&self) -> Result<&str> {
        self.flaw.clone().map_or(Ok(&self.value), Err)
    }

    /// What the value stands for among `choices`, in any letter case.
    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let choice = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        choice.map(|(_, meaning)| *meaning).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.impossible().with_hint(format!("it is one of {}", names.join(", ")))
        })
    }

    /// Shows only the first word of the value: what follows could be a secret that lost its line break.
    pub fn impossible(&self) -> Error {
        let word: String = self.value.chars().take_while(|letter| !letter.is_whitespace()).take(40).collect();
        self.wrong(format!("cannot be {word:?}{}", if word == self.value { "" } else { " with more text behind it" }))
    }

    pub fn wrong(&self, why: impl fmt::Display) -> Error {
        self.locate(Error::invalid(Code::Config, format!("{} {why}", self.key)))
    }

    pub fn unsupported(&self) -> Error {
        self.wrong("is not supported").with_hint(format!("to connect without it, add -X {}=", self.key))
    }

    pub fn locate(&self, error: Error) -> Error {
        if self.origin.is_empty() { error } else { error.within(&self.origin) }
    }
}

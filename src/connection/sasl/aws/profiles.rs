//! AWS's shared files, `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::variable;
use crate::{Code, Error, Result, text_file};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// The settings of both files, by headings as the config file has them: `profile NAME` or `sso-session NAME`.
#[derive(Default)]
pub struct Profiles(BTreeMap<String, Section>);

#[derive(Default)]
pub struct Section(BTreeMap<String, String>);

impl Profiles {
    pub fn read() -> Result<Self> {
        let mut profiles = Self::default();
        for (name, in_home, prefix) in
            [("AWS_CONFIG_FILE", "config", ""), ("AWS_SHARED_CREDENTIALS_FILE", "credentials", "profile ")]
        {
            let path = variable(name).map(expand_home).or_else(|| Some(aws_folder()?.join(in_home)));
            if let Some(path) = path.filter(|path| path.exists()) {
                profiles.add(&text_file::read(&path, MAX_FILE_BYTES)?, prefix);
            }
        }
        Ok(profiles)
    }

    pub fn section(&self, kind: &str, name: &str) -> Result<&Section> {
        self.0.get(&format!("{kind} {name}")).ok_or_else(|| {
            Error::invalid(Code::Config, format!("there is no {kind} {name:?}")).with_hint(
                "check ~/.aws/config and ~/.aws/credentials, or AWS_CONFIG_FILE and AWS_SHARED_CREDENTIALS_FILE",
            )
        })
    }

    fn add(&mut self, text: &str, heading_prefix: &str) {
        let mut heading = String::new();
        // Deeper lines below a setting belong to it, as those under `s3 =` do.
        let mut setting_indent = usize::MAX;
        for line in text.lines() {
            let content = without_comment(line).trim();
            let indent = line.len() - line.trim_start().len();
            if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                heading = match Vec::from_iter(name.split_whitespace()).join(" ").as_str() {
                    "default" => "profile default".into(),
                    name => format!("{heading_prefix}{name}"),
                };
                self.0.entry(heading.clone()).or_default();
                setting_indent = usize::MAX;
            } else if let Some((key, value)) = content.split_once('=').filter(|_| indent <= setting_indent) {
                let section = self.0.entry(heading.clone()).or_default();
                section.0.insert(key.trim().to_ascii_lowercase(), value.trim().into());
                setting_indent = indent;
            }
        }
    }
}

impl Section {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn require(&self, key: &str) -> Result<&str> {
        self.get(key).ok_or_else(|| Error::invalid(Code::Config, format!("it has no {key}")))
    }
}

pub fn aws_folder() -> Option<PathBuf> {
    Some(Path::new(&variable("HOME")?).join(".aws"))
}

fn expand_home(path: String) -> PathBuf {
    match (path.strip_prefix("~/"), variable("HOME")) {
        (Some(rest), Some(home)) => Path::new(&home).join(rest),
        _ => path.into(),
    }
}

/// A comment begins at the start of a line, or after a blank.
fn without_comment(line: &str) -> &str {
    let begins_comment = |at: &usize| *at == 0 || line[..*at].ends_with([' ', '\t']);
    &line[..line.match_indices(['#', ';']).map(|(at, _)| at).find(begins_comment).unwrap_or(line.len())]
}

#[test]
fn both_files_merge_without_comments_and_nested_settings() {
    let mut profiles = Profiles::default();
    profiles.add("[ profile  a ] ; b\r\nRegion = x # y\r\ns3 =\r\n  region = z\r\nkey=1\n[c]\n#d=1\n[default]", "");
    profiles.add("[a]\n  key = 2#3=\n  other = 4", "profile ");
    let section = profiles.section("profile", "a").unwrap();
    assert_eq!(
        ["region", "key", "other", "s3"].map(|key| section.get(key)),
        [Some("x"), Some("2#3="), Some("4"), None]
    );
    assert!(profiles.section("profile", "c").is_err() && profiles.section("profile", "default").is_ok());
}

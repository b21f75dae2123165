//! The logins of Amazon MSK and Google, on a real broker with a plug-in that stands in for theirs.

mod aws;
mod google;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use harness::{Kreplay, Outcome, Running, unique};
use tempfile::TempDir;

use super::broker::{HERE, keeps_secrets};
use super::mock::Mock;

struct Cloud {
    dir: TempDir,
    /// Refuses every request. It takes the place of each service that a test does not set up.
    nothing: Mock,
}

fn cloud() -> &'static Cloud {
    static CLOUD: LazyLock<Cloud> = LazyLock::new(|| {
        // A static is never dropped, so the folder goes where `cargo clean` finds it.
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut start = Command::new(format!("{HERE}/cloud/broker"));
        start.arg("start").arg(dir.path()).arg(std::process::id().to_string());
        Running::start(start, b"").wait().exits(0);
        Cloud { dir, nothing: Mock::start(|_| None) }
    });
    &CLOUD
}

impl Cloud {
    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir.path().join(name)).unwrap().trim().into()
    }

    /// The distinct logins that the broker has accepted under this name.
    fn logins(&self, name: &str) -> Vec<String> {
        let log = self.read("kafka/0.log");
        let mut logins = Vec::from_iter(log.lines().filter_map(|line| line.strip_prefix(&format!("LOGIN {name} "))));
        logins.sort_unstable();
        logins.dedup();
        logins.into_iter().map(String::from).collect()
    }

    /// Every address that a cloud's client could fall back to, moved to loopback.
    fn endpoints(&self) -> [(&str, String); 5] {
        [
            ("AWS_REGION", "eu-west-1".into()),
            ("AWS_ENDPOINT_URL", self.nothing.url.clone()),
            ("AWS_ENDPOINT_URL_STS", self.read("sts")),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", self.nothing.url.clone()),
            ("GCE_METADATA_HOST", self.nothing.url.replace("http://", "")),
        ]
    }
}

/// A user's home folder, in which kreplay also runs.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// Writes a config file for the broker with these lines, and returns its name.
    fn config(&self, lines: &str) -> String {
        let name = unique("file");
        let brokers = cloud().read("kafka/CLOUD.bootstrap");
        self.write(&name, format!("bootstrap.servers={brokers}\nsecurity.protocol=SASL_PLAINTEXT\n{lines}\n"));
        name
    }

    fn kreplay(&self, line: impl AsRef<str>, variables: &[(&str, &str)]) -> Kreplay {
        let kreplay = Kreplay::new(line).dir(self.path()).env("HOME", self.path());
        let kreplay = cloud().endpoints().iter().fold(kreplay, |kreplay, (name, value)| kreplay.env(name, value));
        variables.iter().fold(kreplay, |kreplay, (name, value)| kreplay.env(name, value))
    }

    /// A command that needs nothing but a login, at the highest verbosity.
    fn log_in(&self, lines: &str, variables: &[(&str, &str)]) -> Outcome {
        keeps_secrets(self.kreplay(format!("group list -vvv --config {}", self.config(lines)), variables).run())
    }

    #[track_caller]
    fn assert_logs_in_as(&self, name: &str, lines: &str, variables: &[(&str, &str)]) {
        assert_eq!(cloud().logins(name), [""; 0]);
        self.log_in(lines, variables).exits(0);
        assert_ne!(cloud().logins(name), [""; 0], "it logged in, but not as {name}");
    }
}

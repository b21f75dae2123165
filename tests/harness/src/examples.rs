//! Running the programs in `examples/`.

use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::{Kafka, Running};

/// What cargo says of each artifact. It builds examples for a whole `cargo test`, but not for one test binary alone.
static ARTIFACTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--examples", "--offline", "--message-format=json-render-diagnostics"]);
    cargo.args(cfg!(feature = "docker").then_some("--features=harness/docker"));
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().expect("cargo runs");
    assert!(output.status.success(), "the examples do not build:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
});

impl Kafka {
    /// Starts an example with the words of `line` as its arguments and this cluster in `KAFKA_BROKERS`.
    pub fn example(&self, name: &str, line: impl AsRef<str>) -> Running {
        let mut named = ARTIFACTS.iter().filter(|artifact| artifact["target"]["name"] == name);
        let path = named.find_map(|artifact| artifact["executable"].as_str());
        let mut command = Command::new(path.unwrap_or_else(|| panic!("there is no example {name}")));
        command.env_clear().env("KAFKA_BROKERS", self.bootstrap()).args(line.as_ref().split_whitespace());
        Running::start(command, b"")
    }
}

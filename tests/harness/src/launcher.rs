//! A cluster run by `scripts/kafka`, which ends it when this process does, however that happens.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::{Builder, unique};

pub(crate) struct Launched {
    dir: PathBuf,
    version: Option<String>,
}

impl Launched {
    pub(crate) fn start(spec: &Builder) -> Self {
        let cluster = Self { dir: std::env::temp_dir().join(unique("kreplay-kafka")), version: spec.version.clone() };
        let mut start = cluster.on_cluster("start");
        start.args(["--owner", &std::process::id().to_string(), "--brokers", &spec.brokers.to_string()]);
        start.args(&spec.options);
        for listener in &spec.listeners {
            start.args(["--listener", listener]);
        }
        succeed(start.args(spec.properties.iter().map(|(key, value)| format!("{key}={value}"))));
        cluster
    }

    pub(crate) fn addresses(&self, listener: &str) -> String {
        let list = std::fs::read_to_string(self.dir.join(format!("{listener}.bootstrap")));
        list.unwrap_or_else(|_| panic!("the cluster has no listener {listener}")).trim().to_owned()
    }

    pub(crate) fn data_dir(&self, broker: i32) -> PathBuf {
        self.dir.join(format!("data-{broker}"))
    }

    /// Runs `kill` or `restart`.
    pub(crate) fn control(&self, verb: &str, broker: i32) {
        succeed(self.on_cluster(verb).arg(broker.to_string()));
    }

    pub(crate) fn tool(&self, name: &str) -> Command {
        let mut command = self.script();
        command.args(["tool", name]);
        command
    }

    fn on_cluster(&self, verb: &str) -> Command {
        let mut command = self.script();
        command.arg(verb).arg(&self.dir).stdin(Stdio::null());
        command
    }

    fn script(&self) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/kafka"));
        command.envs(self.version.iter().map(|version| ("KAFKA_VERSION", version)));
        command
    }
}

impl Drop for Launched {
    fn drop(&mut self) {
        // Should this fail, the launcher still cleans up when the test process ends.
        let _ = self.on_cluster("stop").output();
    }
}

pub(crate) fn has_java() -> bool {
    Command::new("java").arg("-version").output().is_ok_and(|output| output.status.success())
}

fn succeed(command: &mut Command) {
    let output = command.output().expect("scripts/kafka runs, which needs bash");
    assert!(output.status.success(), "scripts/kafka failed:\n{}", String::from_utf8_lossy(&output.stderr));
}

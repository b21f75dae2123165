//! One broker in Docker, for machines with no Java.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use testcontainers::core::{IntoContainerPort, WaitFor};
use testcontainers::runners::SyncRunner;
use testcontainers::{Container, GenericImage, ImageExt};

use crate::{Builder, PATIENCE};

pub(crate) struct Contained {
    container: Container<GenericImage>,
    pub(crate) address: String,
    /// Removes the container when its stdin closes, since the shared broker is never dropped.
    janitor: Child,
}

impl Contained {
    pub(crate) fn start(spec: &Builder) -> Self {
        let version = spec.version.clone().or(std::env::var("KAFKA_VERSION").ok()).unwrap_or("4.4.0".into());
        assert!(
            spec.brokers == 1 && spec.listeners.is_empty() && !version.starts_with("2."),
            "this test needs more than one plain broker of Kafka 3 or 4, which takes Java: install JDK 17 or later"
        );
        let port = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr()).expect("a free port").port();
        // The port is the same inside and out, so that Kafka's tools in the container can use the same address.
        let address = format!("127.0.0.1:{port}");
        let listeners = format!("PLAINTEXT://:{port},CONTROLLER://127.0.0.1:9093");
        let advertised = format!("PLAINTEXT://{address}");
        let properties = [
            ("node.id", "0"),
            ("process.roles", "broker,controller"),
            ("listeners", &listeners),
            ("advertised.listeners", &advertised),
            ("controller.listener.names", "CONTROLLER"),
            ("controller.quorum.voters", "0@127.0.0.1:9093"),
            ("offsets.topic.replication.factor", "1"),
            ("transaction.state.log.replication.factor", "1"),
            ("transaction.state.log.min.isr", "1"),
            ("group.initial.rebalance.delay.ms", "0"),
        ];
        let mut request = GenericImage::new("apache/kafka", &version)
            .with_wait_for(WaitFor::message_on_stdout("Kafka Server started"))
            .with_startup_timeout(PATIENCE)
            .with_mapped_port(port, port.tcp())
            .with_host_config_modifier(|host| {
                for binding in host.port_bindings.iter_mut().flat_map(|ports| ports.values_mut()).flatten().flatten() {
                    binding.host_ip = Some("127.0.0.1".into());
                }
            });
        for (key, value) in properties.into_iter().chain(spec.properties.iter().map(|(k, v)| (&**k, &**v))) {
            request = request.with_env_var(format!("KAFKA_{}", key.to_uppercase().replace('.', "_")), value);
        }
        let container = request.start().unwrap_or_else(|error| {
            panic!("the tests need Kafka: install JDK 17 or later, or start Docker, which said: {error}")
        });
        let janitor = Command::new("sh")
            .args(["-c", "trap '' INT TERM; cat; docker rm --force \"$0\"", container.id()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("sh runs");
        Self { container, address, janitor }
    }

    pub(crate) fn tool(&self, name: &str) -> Command {
        assert!(!name.contains('.'), "running {name} takes Java: install JDK 17 or later");
        let mut command = Command::new("docker");
        command.args(["exec", "--interactive", self.container.id(), &format!("/opt/kafka/bin/kafka-{name}.sh")]);
        command
    }
}

impl Drop for Contained {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.janitor.wait();
    }
}

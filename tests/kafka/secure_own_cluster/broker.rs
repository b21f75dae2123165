//! The secured broker, and the folder of stores and config files that goes with it.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use harness::{Kafka, Kreplay, Outcome, Record, Running, assert_replayed, unique};
use tokio::net::TcpSocket;

pub const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/secure_own_cluster");
/// Every password and secret of these tests has this in it.
pub const SECRET: &str = "hunter2";
/// Of every PLAIN user.
pub const PASSWORD: &str = "hunter2-plain";
/// SCRAM escapes these two signs. The password would change under SASLprep.
const SCRAM_LOGIN: [&str; 2] = ["o=ps,1", "hunter2 \u{aa}\\\"=;"];
pub const SESSION_MS: u64 = 1000;

/// As USER:OPERATION:RESOURCE_TYPE:NAME_PREFIX. These are the rows of docs/permissions.md.
const GRANTS: &[&str] = &[
    "looker:Describe:topic:source",
    "looker:Describe:group:group",
    "reader:Read:topic:source",
    "reader:Read:topic:destination",
    "reader:Describe:group:group",
    "writer:Read:topic:source",
    "writer:Write:topic:destination",
    "replayer:Read:topic:source",
    "replayer:Read:topic:destination",
    "replayer:Write:topic:destination",
    "creator:Read:topic:source",
    "creator:Write:topic:destination",
    "creator:Create:topic:destination",
    "resetter:Read:topic:source",
    "resetter:Read:group:group",
    "undoer:Read:topic:source",
    "undoer:Read:group:group",
    "undoer:Delete:group:group",
];

pub struct Secured {
    pub kafka: Kafka,
    dir: tempfile::TempDir,
    /// Bound and never listening: what ASTRAY advertises refuses every connection, and is no one else's.
    nowhere: TcpSocket,
}

pub fn secured() -> &'static Secured {
    static SECURED: LazyLock<Secured> = LazyLock::new(Secured::start);
    &SECURED
}

impl Secured {
    fn start() -> Self {
        // A static is never dropped, so the folder goes where `cargo clean` finds it.
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut make_stores = Command::new(format!("{HERE}/make-stores"));
        make_stores.current_dir(&dir);
        Running::start(make_stores, b"").wait().exits(0);
        let nowhere = TcpSocket::new_v4().unwrap();
        nowhere.bind(([127, 0, 0, 1], 0).into()).unwrap();

        let kafka = describe_broker(dir.path(), nowhere.local_addr().unwrap().port()).start();
        let mut provision = kafka.tool_command(&format!("{HERE}/Provision.java"));
        provision.env("LC_ALL", "C.UTF-8").arg(kafka.bootstrap()).args(SCRAM_LOGIN).args(GRANTS);
        Running::start(provision, b"").wait().exits(0);
        Self { kafka, dir, nowhere }
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Writes a file among the stores, and returns its name.
    pub fn write(&self, text: &str) -> String {
        let name = unique("file");
        std::fs::write(self.dir().join(&name), text).unwrap();
        name
    }

    /// A config file with the address of `listener` and these lines.
    pub fn config(&self, listener: &str, lines: &str) -> String {
        self.write(&format!("bootstrap.servers={}\n{lines}\n", self.kafka.listener(listener)))
    }

    /// A config file for a PLAIN user.
    pub fn login(&self, listener: &str, user: &str) -> String {
        let login = format!("sasl.mechanism=PLAIN\nsasl.username={user}\nsasl.password={PASSWORD}");
        self.config(listener, &format!("security.protocol=SASL_PLAINTEXT\n{login}"))
    }

    /// kreplay among the stores. Should it miss the brokers that it is given, it finds none.
    pub fn kreplay(&self, line: impl AsRef<str>) -> Kreplay {
        let nowhere = self.nowhere.local_addr().unwrap().to_string();
        Kreplay::new(line).dir(self.dir()).env("KAFKA_BROKERS", nowhere)
    }

    /// A topic of one partition, under a name that the ACLs cover.
    pub fn topic(&self, prefix: &str, records: usize) -> String {
        let topic = unique(prefix);
        self.kafka.create_topic(&topic, 1, &[]);
        if records > 0 {
            self.kafka.produce(&topic, &Record::series(0, records));
        }
        topic
    }

    /// Replays and resets a group through each config file, at the highest verbosity, and checks what that did.
    pub fn assert_all_work(&self, files: &[String]) {
        let (source, destination) = (self.topic("source", 5), self.topic("destination", 0));
        let group = unique("group");
        self.kafka.commit(&group, &source, &[(0, 0)]);
        for (file, offset) in files.iter().zip((1..5).cycle()) {
            let run = |line: String| keeps_secrets(self.kreplay(format!("{line} --config {file} -vvv")).run().exits(0));
            run(format!(
                "--source {source} --destination {destination} --range 0:0-4 --job-id {file} --allow duplicates"
            ));
            run(format!("group reset {group} --to-offset {offset} --execute --undo-file -"));
            assert_eq!(self.kafka.committed(&group, &source), [Some(offset)]);
        }
        let (originals, copies) = (self.kafka.read(&source), self.kafka.read(&destination));
        assert_eq!(copies.len(), 5 * files.len());
        copies.chunks(5).zip(files).for_each(|(copies, job)| assert_replayed(copies, &originals, &source, job));
    }
}

#[track_caller]
pub fn keeps_secrets(outcome: Outcome) -> Outcome {
    // The second starts any JSON in base64, and so any token. The third starts an RSA key in PEM.
    for secret in [SECRET, "eyJ", "MIIE"] {
        assert!(!outcome.stdout.contains(secret) && !outcome.stderr.contains(secret), "{secret} shows\n{outcome}");
    }
    outcome
}

fn describe_broker(dir: &Path, nowhere: u16) -> harness::Builder {
    let path = |name: &str| dir.join(name).display().to_string();
    let authorizer = match std::env::var("KAFKA_VERSION").is_ok_and(|version| version.starts_with("2.")) {
        true => "kafka.security.authorizer.AclAuthorizer",
        false => "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    };
    let mut builder = Kafka::builder()
        .listener("MUTUAL:SSL")
        .listener("LOGIN:SASL_PLAINTEXT")
        .listener("BOTH:SASL_SSL")
        .listener("BRIEF:SASL_PLAINTEXT")
        .listener("CLASSIC:SSL:localhost")
        .listener("LONE:SSL")
        .listener("EXPIRED:SSL")
        .listener(&format!("ASTRAY:PLAINTEXT:127.0.0.1:{nowhere}"))
        .property("authorizer.class.name", authorizer)
        .property("super.users", format!("User:ANONYMOUS;User:CN=admin;User:admin;User:{}", SCRAM_LOGIN[0]))
        .property("ssl.keystore.location", path("broker.p12"))
        .property("ssl.keystore.password", "hunter2-store")
        .property("ssl.truststore.location", path("trust.jks"))
        .property("listener.name.mutual.ssl.client.auth", "required")
        .property("listener.name.brief.plain.connections.max.reauth.ms", SESSION_MS)
        // Kafka 2.8 lets a session outlast its token unless there is some limit.
        .property("listener.name.brief.oauthbearer.connections.max.reauth.ms", 3_600_000);
    for listener in ["classic", "lone", "expired"] {
        let store = path(&format!("{listener}.p12"));
        builder = builder.property(&format!("listener.name.{listener}.ssl.keystore.location"), store);
    }
    let users = GRANTS.iter().filter_map(|grant| grant.split(':').next()).chain(["admin", "nobody"]);
    let users = String::from_iter(users.map(|user| format!(" user_{user}=\"{PASSWORD}\"")));
    for (listener, mechanisms) in [
        ("login", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER"),
        ("both", "PLAIN,SCRAM-SHA-512"),
        ("brief", "PLAIN,OAUTHBEARER"),
    ] {
        builder = builder.property(&format!("listener.name.{listener}.sasl.enabled.mechanisms"), mechanisms);
        for mechanism in mechanisms.to_lowercase().split(',') {
            let module = match mechanism {
                "plain" => format!("plain.PlainLoginModule required{users}"),
                "oauthbearer" => {
                    "oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"a\"".into()
                }
                _ => "scram.ScramLoginModule required".into(),
            };
            let key = format!("listener.name.{listener}.{mechanism}.sasl.jaas.config");
            builder = builder.property(&key, format!("org.apache.kafka.common.security.{module};"));
        }
    }
    builder
}

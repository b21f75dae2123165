//! Times kreplay's stream and bulk write beside rskafka and rdkafka. `benches/clients/run` starts a broker for it.

mod with_kreplay;
mod with_rdkafka;
mod with_rskafka;
mod workload;

use std::process::ExitCode;
use std::time::Instant;

use kreplay::{Compression, Config, NewTopic};
use rustix::time::{ClockId, clock_gettime};

use workload::{Digests, PARTITIONS, Workload};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// How many times as fast as the faster peer kreplay should be.
const GOAL: f64 = 1.5;

#[derive(Clone, Copy, Debug)]
enum Library {
    Kreplay,
    Rskafka,
    Rdkafka,
}

const LIBRARIES: [Library; 3] = [Library::Kreplay, Library::Rskafka, Library::Rdkafka];

#[derive(Clone, Copy, Debug)]
enum Operation {
    Stream,
    Write,
}

/// One topic to write or read.
struct Trial {
    brokers: String,
    topic: String,
    compression: Compression,
    workload: &'static Workload,
}

impl Trial {
    fn is_compressed(&self) -> bool {
        self.compression != Compression::None
    }

    async fn on_new_topic(brokers: &str, compression: Compression, workload: &'static Workload) -> Result<Self> {
        let topic = format!("bench-{:x}", fastrand::u64(..));
        let client = kreplay::Client::connect(Config::new(brokers)?).await?;
        client.create_topic(&NewTopic::new(&topic, PARTITIONS as i32)).await?;
        Ok(Self { brokers: brokers.into(), topic, compression, workload })
    }

    async fn write(&self, library: Library) -> Result<Timing> {
        match library {
            Library::Kreplay => with_kreplay::write(self).await,
            Library::Rskafka => with_rskafka::write(self).await,
            Library::Rdkafka => with_rdkafka::write(self),
        }
    }

    /// Fails unless the topic holds exactly the workload.
    async fn read(&self, library: Library, expected: &Digests) -> Result<Timing> {
        let (timing, digests) = match library {
            Library::Kreplay => with_kreplay::read(self).await?,
            Library::Rskafka => with_rskafka::read(self).await?,
            Library::Rdkafka => with_rdkafka::read(self)?,
        };
        if digests != *expected {
            return Err(format!("{library:?} read {digests:?} from {}, and not {expected:?}", self.topic).into());
        }
        Ok(timing)
    }
}

/// In seconds. The CPU time is that of all threads of this process.
#[derive(Clone, Copy)]
struct Timing {
    wall: f64,
    cpu: f64,
}

struct Stopwatch {
    wall: Instant,
    cpu: f64,
}

impl Stopwatch {
    fn start() -> Self {
        Self { wall: Instant::now(), cpu: cpu_seconds() }
    }

    fn stop(self) -> Timing {
        Timing { wall: self.wall.elapsed().as_secs_f64(), cpu: cpu_seconds() - self.cpu }
    }
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn median(timings: &[Timing]) -> Timing {
    let of = |figure: fn(&Timing) -> f64| {
        let mut figures: Vec<_> = timings.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    Timing { wall: of(|timing| timing.wall), cpu: of(|timing| timing.cpu) }
}

struct Bench {
    brokers: String,
    workload: &'static Workload,
    rounds: usize,
    warm_up_rounds: usize,
}

impl Bench {
    /// The median of each library, in the order of [`LIBRARIES`].
    async fn compare(&self, operation: Operation, compression: Compression) -> Result<[Timing; 3]> {
        let expected = self.workload.digests();
        let new_trial = || Trial::on_new_topic(&self.brokers, compression, self.workload);
        // Every library reads the same batches, as librdkafka has written them.
        let source = new_trial().await?;
        if let Operation::Stream = operation {
            source.write(Library::Rdkafka).await?;
        }
        let mut timings = [const { Vec::new() }; 3];
        for round in 0..self.warm_up_rounds + self.rounds {
            for turn in 0..LIBRARIES.len() {
                let index = (round + turn) % LIBRARIES.len();
                let library = LIBRARIES[index];
                let timing = match operation {
                    Operation::Stream => source.read(library, &expected).await?,
                    Operation::Write => {
                        let trial = new_trial().await?;
                        let timing = trial.write(library).await?;
                        // A client other than the writer checks what was written.
                        let judge = if let Library::Rskafka = library { Library::Kreplay } else { Library::Rskafka };
                        trial.read(judge, &expected).await?;
                        with_rdkafka::delete_topic(&trial).await?;
                        timing
                    }
                };
                timings[index].push(timing);
            }
        }
        with_rdkafka::delete_topic(&source).await?;
        Ok(timings.map(|timings| median(&timings[self.warm_up_rounds..])))
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [brokers, records, rounds, warm_up_rounds] = &arguments[..] else {
        return Err("usage: bench-clients BROKER RECORDS ROUNDS WARM_UP_ROUNDS".into());
    };
    let bench = Bench {
        brokers: brokers.clone(),
        workload: Box::leak(Box::new(Workload::new(records.parse()?))),
        rounds: rounds.parse::<std::num::NonZero<usize>>()?.get(),
        warm_up_rounds: warm_up_rounds.parse()?,
    };
    println!("Median seconds for {records} records, as wall time (CPU time). Ratios are to the better peer in each.\n");
    println!("| Operation | Codec | kreplay | rskafka | rdkafka | Wall ratio | CPU ratio |");
    println!("|---|---|---|---|---|---|---|");
    let mut status = ExitCode::SUCCESS;
    for operation in [Operation::Stream, Operation::Write] {
        for compression in [Compression::None, Compression::Lz4] {
            let timings @ [kreplay, rskafka, rdkafka] = bench.compare(operation, compression).await?;
            let wall_ratio = rskafka.wall.min(rdkafka.wall) / kreplay.wall;
            let cpu_ratio = rskafka.cpu.min(rdkafka.cpu) / kreplay.cpu;
            let cells = timings.map(|timing| format!("{:.2} ({:.2})", timing.wall, timing.cpu)).join(" | ");
            let label = format!("{operation:?} | {compression:?}").to_lowercase();
            println!("| {label} | {cells} | {wall_ratio:.1}× | {cpu_ratio:.1}× |");
            if wall_ratio < GOAL {
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

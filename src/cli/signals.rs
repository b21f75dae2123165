//! Ctrl-C and SIGTERM: the first asks the work to wind down, the second ends the process.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use kreplay::{Error, Result};
use tokio_util::sync::CancellationToken;

use super::ui::Ui;

const AFTER_SIGINT: u8 = 130;

#[derive(Clone)]
pub struct Signals {
    pub received: CancellationToken,
    exit_code: Arc<AtomicU8>,
}

impl Signals {
    /// Listens on a thread of its own, because the others may be stuck writing to a pipe that nobody reads.
    pub fn listen(ui: Arc<Ui>) -> Self {
        let signals = Self { received: CancellationToken::new(), exit_code: Arc::new(AtomicU8::new(AFTER_SIGINT)) };
        let (shared, (ready, is_ready)) = (signals.clone(), mpsc::channel::<()>());
        // Without handlers the default action applies, and a killed run is safe to repeat.
        let _ = std::thread::Builder::new().spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
                let source = Source::new()?;
                drop(ready);
                shared.serve(source, ui).await
            })
        });
        let _ = is_ready.recv();
        signals
    }

    async fn serve(self, mut source: Source, ui: Arc<Ui>) -> std::io::Result<()> {
        self.exit_code.store(source.next().await, Ordering::Relaxed);
        try_output(&ui, |ui| ui.status("Stopping once what was sent is settled. Interrupt again to exit now."));
        self.received.cancel();
        let exit_code = source.next().await;
        try_output(&ui, |ui| {
            ui.clear_bar();
            ui.status("Exiting now. What was in flight may or may not have been stored.");
        });
        std::process::exit(exit_code.into())
    }

    pub fn exit_code(&self) -> u8 {
        self.exit_code.load(Ordering::Relaxed)
    }

    /// Runs `work` that writes nothing, and so can be dropped at any point.
    pub async fn interruptible<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.received.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::interrupted()))
    }
}

/// Waits only a moment for `write`, which may stand behind output that is stuck.
fn try_output(ui: &Arc<Ui>, write: fn(&Ui)) {
    let (ui, (done, is_done)) = (ui.clone(), mpsc::channel::<()>());
    let _ = std::thread::Builder::new().spawn(move || {
        write(&ui);
        drop(done);
    });
    let _ = is_done.recv_timeout(Duration::from_millis(200));
}

#[cfg(unix)]
struct Source([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Source {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) -> u8 {
        const AFTER_SIGTERM: u8 = 143;
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => AFTER_SIGINT,
            _ = terminate.recv() => AFTER_SIGTERM,
        }
    }
}

#[cfg(windows)]
struct Source(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Source {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> u8 {
        self.0.recv().await;
        AFTER_SIGINT
    }
}

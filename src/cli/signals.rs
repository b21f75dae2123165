//! Ctrl-C and SIGTERM: the first asks the work to wind down, the second ends the process.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use tokio_util::sync::CancellationToken;

use super::ui::Ui;
use crate::{Error, Result};

const AFTER_SIGINT: u8 = 130;

#[derive(Clone)]
pub struct Signals {
    pub received: CancellationToken,
    exit_code: Arc<AtomicU8>,
}

impl Signals {
    /// Must be called in a runtime.
    pub fn listen(ui: Arc<Ui>) -> Self {
        let signals = Self { received: CancellationToken::new(), exit_code: Arc::new(AtomicU8::new(AFTER_SIGINT)) };
        // Without handlers the default action applies, and a killed run is safe to repeat.
        let Ok(mut source) = Source::new() else { return signals };
        let shared = signals.clone();
        tokio::spawn(async move {
            shared.exit_code.store(source.next().await, Ordering::Relaxed);
            ui.status("Stopping once what was sent is settled. Interrupt again to exit now.");
            shared.received.cancel();
            let exit_code = source.next().await;
            ui.clear_bar();
            ui.status("Exiting now. What was in flight may or may not have been stored.");
            std::process::exit(exit_code.into());
        });
        signals
    }

    pub fn exit_code(&self) -> u8 {
        self.exit_code.load(Ordering::Relaxed)
    }

    /// Runs `work` that writes nothing, and so can be dropped at any point.
    pub async fn interruptible<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.received.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::interrupted()))
    }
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

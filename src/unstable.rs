//! Internals for this repository's benches and protocol tests. They may change in any release.

pub use crate::buffer::BufferPool;
pub use crate::choose::{Filter, IdSet, IdSource, ListFormat, Undecided};
pub use crate::client::{Chunk, Environment};
pub use crate::connection::{Api, Connector, Socket, decode_response};
pub use crate::record::*;
use crate::{Client, Config, Result};

pub async fn connect(config: Config, environment: Environment) -> Result<Client> {
    Client::connect_in(config, environment).await
}

//! The one event loop, and the sockets and streams that run on it.

mod bell;
mod channel;
mod delivery;
pub mod detour;
mod event_loop;
mod socket;
mod stream;

pub use event_loop::{EventLoop, Io};
pub use socket::{Listener, Socket, bind};
pub use stream::{Error, Stream};

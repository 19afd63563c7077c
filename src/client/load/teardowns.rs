//! The connections that a client is still closing while it goes on with its next requests.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::{FuturesUnordered, StreamExt};

pub struct Teardowns<F>(RefCell<FuturesUnordered<F>>);

impl<F: Future> Teardowns<F> {
    pub fn new() -> Self {
        Self(RefCell::default())
    }

    pub fn count(&self) -> usize {
        self.0.borrow().len()
    }

    /// Takes it up to its first wait, so that this work is no part of the next request's time.
    pub async fn begin(&self, teardown: F) {
        self.0.borrow().push(teardown);
        poll_fn(|context| {
            self.advance(context);
            Poll::Ready(())
        })
        .await;
    }

    /// Runs `requests`, which may begin teardowns, and then waits for the last of those.
    pub async fn run_beside(&self, mut requests: Pin<&mut impl Future<Output = ()>>) {
        poll_fn(|context| {
            let state = requests.as_mut().poll(context);
            self.advance(context);
            state
        })
        .await;
        while poll_fn(|context| self.0.borrow_mut().poll_next_unpin(context))
            .await
            .is_some()
        {}
    }

    fn advance(&self, context: &mut Context) {
        let mut all = self.0.borrow_mut();
        while !all.is_empty() && all.poll_next_unpin(context).is_ready() {}
    }
}

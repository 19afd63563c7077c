//! The connections that a client is still closing while it goes on with its next requests.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

/// There is seldom more than one, so a plain list is cheapest. `FuturesUnordered` wakes itself
/// once it has polled all that it holds, which costs the loop another turn for each request.
pub struct Teardowns<F>(RefCell<Vec<Pin<Box<F>>>>);

impl<F: Future> Teardowns<F> {
    pub fn new() -> Self {
        Self(RefCell::default())
    }

    pub fn count(&self) -> usize {
        self.0.borrow().len()
    }

    /// Takes it up to its first wait, so that this work is no part of the next request's time.
    pub async fn begin(&self, mut teardown: Pin<Box<F>>) {
        let state = poll_fn(|context| Poll::Ready(teardown.as_mut().poll(context))).await;
        if state.is_pending() {
            self.0.borrow_mut().push(teardown);
        }
    }

    /// Runs `requests`, which may begin teardowns, until they and the last of those have ended.
    pub async fn run_beside(&self, mut requests: Pin<&mut impl Future<Output = ()>>) {
        let mut have_ended = false;
        poll_fn(|context| {
            have_ended = have_ended || requests.as_mut().poll(context).is_ready();
            let mut all = self.0.borrow_mut();
            all.retain_mut(|teardown| teardown.as_mut().poll(context).is_pending());
            if have_ended && all.is_empty() {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }
}

//! A place where functions run, as code that blocks sees it.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sylvite_common::capability::{BoxFuture, Capabilities, ThisJob};
use sylvite_common::function::{Args, Error, Reply, Result, require};
use sylvite_common::job::Call;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// Templates and requisites recurse, up to limits that are set for a stack of this size.
pub const STACK: usize = 256 << 20;

/// A template or a state may call a function that renders or runs others.
const MAX_NESTING: usize = 16;

/// How often a sleeper looks whether its job has been told to end.
const LOOK_EVERY: Duration = Duration::from_millis(100);

thread_local! {
    /// That of the place that this thread waits for.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Templates and states run on a thread of their own, and wait there for whatever the runtime does for them.
#[derive(Clone)]
pub struct Place {
    pub capabilities: Arc<dyn Capabilities>,
    runtime: Handle,
    depth: usize,
}

impl Place {
    /// It must be made within a runtime, which must keep running.
    pub fn new(capabilities: Arc<dyn Capabilities>) -> Self {
        Self { capabilities, runtime: Handle::current(), depth: DEPTH.get() + 1 }
    }

    pub fn of(place: &dyn Capabilities) -> Result<Self> {
        place
            .shared()
            .map(Self::new)
            .ok_or_else(|| Error::Invocation("It cannot have a thread of its own where it ran".into()))
    }

    pub fn with(&self, capabilities: Arc<dyn Capabilities>) -> Self {
        Self { capabilities, runtime: self.runtime.clone(), depth: self.depth }
    }

    /// Whether no template or state run waits for it.
    pub fn is_outermost(&self) -> bool {
        self.depth == 1
    }

    /// Does the work on a new thread, which goes on if the future is dropped.
    pub async fn run<T: Send + 'static>(self, work: impl FnOnce(Self) -> T + Send + 'static) -> Result<T> {
        if self.depth > MAX_NESTING {
            return Err(format!("templates and state runs call each other more than {MAX_NESTING} deep").into());
        }
        let (reply, result) = oneshot::channel();
        let thread = std::thread::Builder::new().name("render".into()).stack_size(STACK);
        thread
            .spawn(move || reply.send(work(self)).is_ok())
            .map_err(|error| format!("cannot start a thread: {error}"))?;
        result.await.map_err(|_| Error::Exception("panic: the log has its message".into()))
    }

    /// Runs a function that was declared with a `&Place`.
    #[doc(hidden)]
    pub fn serve(
        place: &dyn Capabilities,
        args: Args,
        function: fn(&Self, Args) -> Result<Reply>,
    ) -> BoxFuture<'_, Result<Reply>> {
        Box::pin(async move { Self::of(place)?.run(move |place| function(&place, args)).await? })
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        DEPTH.set(self.depth);
        self.runtime.block_on(work)
    }

    /// Returns false, and early, if the job is told to end.
    pub fn sleep(&self, span: Duration) -> bool {
        let (began, is_ended) = (Instant::now(), || self.capabilities.this_job().is_some_and(ThisJob::is_ended));
        while !is_ended() && began.elapsed() < span {
            std::thread::sleep(span.saturating_sub(began.elapsed()).min(LOOK_EVERY));
        }
        !is_ended()
    }

    /// As in `place.get::<dyn Files>()`.
    pub fn get<T: sylvite_common::capability::Capability + ?Sized>(&self) -> Result<&T> {
        require(&*self.capabilities)
    }

    pub fn call(&self, call: &Call) -> Result<Reply> {
        let functions = self.get::<dyn sylvite_common::capability::Functions>()?;
        self.wait(functions.try_call(&*self.capabilities, call))
    }
}

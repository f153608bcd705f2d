//! From SLS files to data. It knows no one function or state.

mod error;
mod gpg;
#[cfg(test)]
mod limits;
mod memo;
mod overlay;
mod pipeline;
mod place;
mod renderer;
mod secrets;
mod settings;
mod stateconf;
mod tops;
mod tree;

pub use memo::Memo;
pub use overlay::{GivenGrains, Overlay};
pub use place::{Place, STACK};
pub use secrets::Secrets;
pub use tops::{Rule, Top};
pub use tree::{Sls, SlsFiles, name_of, resolve_include};
pub use {error::RenderError, pipeline::RENDERERS, pipeline::Rendered, renderer::Renderer, renderer::Source};

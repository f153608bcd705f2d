//! From SLS files to data. It knows no one function or state.

mod error;
mod gpg;
mod overlay;
mod pillar;
mod pipeline;
mod place;
mod renderer;
mod secrets;
mod settings;
mod sls;
#[cfg(test)]
mod tests;
mod top;
mod tops;
mod tree;

pub use overlay::{GivenGrains, Overlay};
pub use pillar::{PillarTree, includes};
pub use place::{Place, STACK};
pub use secrets::Secrets;
pub use tops::{Rule, Top};
pub use tree::{Sls, SlsFiles, name_of, resolve_include};
pub use {error::RenderError, pipeline::Rendered, renderer::Renderer, renderer::Source};
pub use {sls::render, top::parse as parse_top};

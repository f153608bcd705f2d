//! From SLS files to data. It knows no one function or state.

mod error;
mod pillar;
mod place;
mod renderer;
mod sls;
#[cfg(test)]
mod tests;
mod top;

pub use pillar::{PillarTree, includes};
pub use place::{Place, STACK};
pub use {error::RenderError, renderer::Rendered, renderer::Renderer, renderer::Source};
pub use {sls::render, top::parse as parse_top};

//! `for`, and its `loop` object.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::statements::{Flow, assign};
use super::{Frame, Run, Thing};
use crate::Output;
use crate::builtin::Args;
use crate::error::{Result, fail};
use crate::limits;
use crate::object::{List, Object};
use crate::syntax::{For, Name};

/// Items are fetched and tested one at a time, because a body may add to the list or change what the test sees.
pub struct Loop {
    tag: Rc<For>,
    frame: Frame,
    source: Rc<List>,
    cursor: Cell<usize>,
    /// Items that `last` or `length` had to fetch early.
    ahead: RefCell<VecDeque<Object>>,
    /// The previous item and the current one.
    recent: RefCell<[Object; 2]>,
    /// How many items have been started.
    pub count: Cell<usize>,
    /// What `changed` was last given.
    pub watched: RefCell<Object>,
    depth: usize,
}

impl Drop for Loop {
    fn drop(&mut self) {
        limits::drop_flat((self.ahead.take(), self.recent.take(), self.watched.take()));
    }
}

impl Run<'_> {
    pub(super) fn for_loop(
        &self,
        tag: &Rc<For>,
        items: &Object,
        depth: usize,
        frame: &Frame,
        out: &mut Output,
    ) -> Result<Flow> {
        let source = if let Object::Seq(_, list) = items { list.clone() } else { Rc::new(List::new(items.items()?)) };
        let (cursor, ahead, recent, count, watched) = Default::default();
        let state =
            Loop { tag: tag.clone(), frame: frame.clone(), source, cursor, ahead, recent, count, watched, depth };
        let (thing, name) = (Rc::new(Thing::Loop(state)), Name::from("loop"));
        let Thing::Loop(state) = &*thing else { return Ok(Flow::Next) };
        let mut has_finished_one = false;
        while let Some(item) = self.advance(state)? {
            let inner = frame.inner();
            inner.scope.set(&name, Object::Thing(thing.clone()));
            assign(&tag.target, item, &inner)?;
            match self.statements(&tag.body, &inner, out)? {
                Flow::Break => break,
                Flow::Continue => {}
                Flow::Next => has_finished_one = true,
            }
        }
        // As in Jinja2, `else` also runs if every pass was cut short.
        if has_finished_one || tag.otherwise.is_empty() {
            Ok(Flow::Next)
        } else {
            self.statements(&tag.otherwise, &frame.inner(), out)
        }
    }

    fn advance(&self, state: &Loop) -> Result<Option<Object>> {
        self.look_ahead(state, 1)?;
        let Some(item) = state.ahead.borrow_mut().pop_front() else { return Ok(None) };
        let [_, current] = state.recent.take();
        state.recent.replace([current, item.clone()]);
        state.count.update(|it| it + 1);
        Ok(Some(item))
    }

    /// Fetches up to so many items beyond the current one, and says how many there are.
    fn look_ahead(&self, state: &Loop, wanted: usize) -> Result<usize> {
        while state.ahead.borrow().len() < wanted {
            let Some(item) = state.source.items().get(state.cursor.get()).cloned() else { break };
            state.cursor.update(|it| it + 1);
            limits::spend(1)?;
            if let Some(condition) = &state.tag.condition {
                let inner = state.frame.inner();
                assign(&state.tag.target, item.clone(), &inner)?;
                if !self.holds(condition, &inner)? {
                    continue;
                }
            }
            state.ahead.borrow_mut().push_back(item);
        }
        Ok(state.ahead.borrow().len())
    }

    pub(super) fn loop_attribute(&self, state: &Loop, name: &str) -> Result<Option<Object>> {
        let (count, left) = (state.count.get(), || self.look_ahead(state, usize::MAX));
        Ok(Some(match name {
            "index" => count.into(),
            "index0" => count.saturating_sub(1).into(),
            "first" => (count == 1).into(),
            "last" => (self.look_ahead(state, 1)? == 0).into(),
            "length" => (count + left()?).into(),
            "revindex" => (left()? + 1).into(),
            "revindex0" => left()?.into(),
            "depth" => (state.depth + 1).into(),
            "depth0" => state.depth.into(),
            "previtem" if count > 1 => state.recent.borrow()[0].clone(),
            "nextitem" => return self.look_ahead(state, 1).map(|_| state.ahead.borrow().front().cloned()),
            _ => return Ok(None),
        }))
    }

    pub(super) fn recurse(&self, state: &Loop, args: &Args) -> Result<Object> {
        let ([items], true) = (&args.positional[..], state.tag.recursive) else {
            fail!("`loop` can be called only in a `recursive` loop, with the items to go into")
        };
        let mut out = Output::default();
        self.within(&state.frame, || self.for_loop(&state.tag, items, state.depth + 1, &state.frame, &mut out))?;
        Ok(self.printed(&out))
    }
}

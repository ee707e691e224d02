//! Puts the nodes that a kernel's stores need in order.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use super::{Id, Mask, Node, Op, Tape, Word, access_bytes};

/// A kernel. Places in its buffers count bytes.
pub struct Code {
    /// The same for kernels that differ only in `arguments`.
    pub hash: u64,
    pub nodes: Vec<Node>,
    pub arguments: Vec<u32>,
    pub buffers: usize,
    /// Every thread runs `head`. Those that are then `live` run `body` and make the stores.
    pub head: Vec<Step>,
    pub live: Id,
    pub body: Vec<Step>,
    pub stores: Vec<Store>,
}

/// Computes a node. A loop or a rare choice has steps of its own.
pub struct Step {
    pub id: Id,
    pub body: Vec<Step>,
}

/// Writes `count` bytes, at a place that is aligned for their [`access_bytes`].
///
/// If they take several accesses, the 32 threads of a subgroup must write one after another, and
/// those that write must be the first.
#[derive(Hash)]
pub struct Store {
    pub buffer: usize,
    pub at: Id,
    pub count: u32,
    pub words: Vec<Id>,
    pub when: Id,
}

impl Store {
    pub fn new(buffer: usize, at: Word, count: u32, words: &[Word], when: Mask) -> Self {
        Self {
            buffer,
            at: at.id,
            count,
            words: words.iter().map(|word| word.id).collect(),
            when: when.id,
        }
    }

    pub fn access_bytes(&self) -> u32 {
        access_bytes(self.count)
    }
}

/// A launch of a kernel.
pub struct Call {
    pub code: Arc<Code>,
    pub arguments: Vec<u32>,
    pub groups: u32,
}

impl Call {
    pub fn new(code: &Arc<Code>, variables: &[u32], groups: u32) -> Self {
        Self {
            code: code.clone(),
            arguments: [variables, &code.arguments[variables.len()..]].concat(),
            groups,
        }
    }
}

impl Code {
    pub fn new(tape: &Tape, buffers: usize, live: Mask, stores: Vec<Store>) -> Self {
        let (nodes, arguments) = tape.parts();
        let operands = |store: &Store| [&store.words[..], &[store.at, store.when]].concat();
        let roots = Vec::from_iter(stores.iter().flat_map(operands));
        // Loads are started in the order of the tape, so that none waits behind a branch that it
        // could precede.
        let loads = schedule(&nodes, &roots).into_iter().map(|step| step.id);
        let mut loads = Vec::from_iter(loads.filter(|&id| matches!(nodes[id], Node::Load { .. })));
        loads.sort_unstable();
        let mut order = Order::new(&nodes);
        let (head, body) = (
            order.steps(&[live.id]),
            order.steps(&[loads, roots].concat()),
        );
        let mut hasher = DefaultHasher::new();
        (&nodes, arguments.len(), buffers, live.id, &stores).hash(&mut hasher);
        Self {
            hash: hasher.finish(),
            nodes,
            arguments,
            buffers,
            head,
            live: live.id,
            body,
            stores,
        }
    }
}

/// The steps that compute `roots`.
pub fn schedule(nodes: &[Node], roots: &[Id]) -> Vec<Step> {
    Order::new(nodes).steps(roots)
}

struct Order<'a> {
    nodes: &'a [Node],
    done: Vec<bool>,
}

impl<'a> Order<'a> {
    fn new(nodes: &'a [Node]) -> Self {
        Self {
            nodes,
            done: vec![false; nodes.len()],
        }
    }

    fn steps(&mut self, roots: &[Id]) -> Vec<Step> {
        let mut steps = Vec::new();
        roots.iter().for_each(|&id| self.visit(id, &mut steps));
        steps
    }

    fn visit(&mut self, id: Id, steps: &mut Vec<Step>) {
        if self.done[id] {
            return;
        }
        let (before, inside) = match self.nodes[id] {
            Node::Variable(_) => return,
            Node::Result(of, _) => return self.visit(of, steps),
            Node::Compute(Op::Rarely, [mask, yes, no]) => (vec![mask, no], vec![yes]),
            Node::Compute(_, operands) => (operands.into(), Vec::new()),
            Node::Load { at, .. } => (vec![at], Vec::new()),
            Node::Repeat {
                ref state, more, ..
            } => (
                state.iter().map(|it| it[1]).collect(),
                state.iter().map(|it| it[2]).chain([more]).collect(),
            ),
            _ => Default::default(),
        };
        before.into_iter().for_each(|id| self.visit(id, steps));
        // What is computed inside is not there afterwards.
        let body = self.steps(&inside);
        body.iter().for_each(|step| self.done[step.id] = false);
        self.done[id] = true;
        steps.push(Step { id, body });
    }
}

//! Writes a traced kernel as PTX. Node N is the register `%rN`, or `%pN` if it is a truth value.

use super::{Code, Id, Node, Op, Store, THREADS, code::Step};
use crate::records::LANES;

/// The name of every kernel. Its parameters are the buffers' addresses, and then its arguments.
pub const ENTRY: &str = "traced";

pub fn write(code: &Code) -> String {
    let buffers = (0..code.buffers).map(|index| format!(".param .u64 buffer{index}"));
    let arguments = (0..code.arguments.len()).map(|index| format!(".param .u32 argument{index}"));
    let parameters = Vec::from_iter(buffers.chain(arguments)).join(", ");
    let (count, live) = (code.nodes.len(), code.live);
    let (direct, staged): (Vec<_>, Vec<_>) = code
        .stores
        .iter()
        .partition(|store| store.count == store.access_bytes());
    let slot = staged.iter().map(|store| store.count).max().unwrap_or(1);
    let mut writer = Writer {
        nodes: &code.nodes,
        text: String::new(),
        labels: 0,
    };
    writer.line(format!(
        ".version 8.7\n.target sm_75\n.address_size 64
        .visible .entry {ENTRY}({parameters}) .maxntid {THREADS} {{
        .reg .b32 %r<{count}>, %w<4>, %lane, %slots, %at, %end;
        .reg .pred %p<{count}>, %go;
        .reg .b64 %buffer<{}>, %address;
        .shared .align 16 .b8 staged[{}];",
        code.buffers,
        THREADS * slot
    ));
    for index in 0..code.buffers {
        writer.line(format!("ld.param.u64 %buffer{index}, [buffer{index}];"));
    }
    writer.steps(&code.head);
    writer.line(format!("@!%p{live} bra DONE;"));
    writer.steps(&code.body);
    direct.into_iter().for_each(|store| writer.store(store));
    writer.line(format!(
        "DONE: mov.u32 %lane, %laneid;
        mov.u32 %at, %tid.x; sub.u32 %at, %at, %lane;
        mov.u32 %slots, staged; mad.lo.u32 %slots, %at, {slot}, %slots;"
    ));
    for store in staged {
        writer.store_together(store, live);
    }
    writer.text + "ret;\n}\n"
}

struct Writer<'a> {
    nodes: &'a [Node],
    text: String,
    labels: usize,
}

/// The suffix of an access of this size, and its registers.
fn access(bytes: u32, registers: impl Iterator<Item = String>) -> (&'static str, String) {
    let list = Vec::from_iter(registers.take(bytes.div_ceil(4) as usize)).join(", ");
    let suffix = ["u8", "u16", "u32", "v2.u32", "v4.u32"][bytes.ilog2() as usize];
    (
        suffix,
        if bytes > 4 {
            format!("{{{list}}}")
        } else {
            list
        },
    )
}

fn register(id: Id) -> String {
    format!("%r{id}")
}

impl Writer<'_> {
    fn line(&mut self, line: String) {
        self.text += &line;
        self.text.push('\n');
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    fn address(&mut self, buffer: usize, at: &str) {
        self.line(format!(
            "cvt.u64.u32 %address, {at}; add.u64 %address, %address, %buffer{buffer};"
        ));
    }

    fn steps(&mut self, steps: &[Step]) {
        for Step { id, body } in steps {
            let line = match self.nodes[*id] {
                Node::Literal(bits) => format!("mov.b32 %r{id}, {bits};"),
                Node::Argument(index) => format!("ld.param.u32 %r{id}, [argument{index}];"),
                Node::Group => format!("mov.u32 %r{id}, %ctaid.x;"),
                Node::Thread => format!("mov.u32 %r{id}, %tid.x;"),
                Node::Compute(Op::Rarely, [mask, yes, no]) => {
                    let after = self.label();
                    self.line(format!("mov.b32 %r{id}, %r{no}; @!%p{mask} bra {after};"));
                    self.steps(body);
                    format!("mov.b32 %r{id}, %r{yes}; {after}:")
                }
                Node::Compute(op, operands) => compute(*id, op, operands),
                Node::Load {
                    buffer,
                    at,
                    offset,
                    bytes,
                } => {
                    self.address(buffer, &register(at));
                    let (suffix, registers) = access(bytes, (id + 1..).map(register));
                    format!("ld.global.{suffix} {registers}, [%address+{offset}];")
                }
                Node::Repeat {
                    rounds,
                    ref state,
                    more,
                } => {
                    // The results hold the state between rounds, and the loop's own register counts.
                    let again = self.label();
                    let moves = |pair: fn(Id, [Id; 3]) -> [Id; 2]| {
                        let pairs = (id + 1..).zip(state).map(|(result, it)| pair(result, *it));
                        let lines = pairs.map(|[to, from]| format!("mov.b32 %r{to}, %r{from};"));
                        Vec::from_iter(lines).concat()
                    };
                    self.line(moves(|result, [_, first, _]| [result, first]));
                    self.line(format!("mov.u32 %r{id}, {rounds}; {again}:"));
                    self.line(moves(|result, [variable, ..]| [variable, result]));
                    self.steps(body);
                    self.line(moves(|result, [.., next]| [result, next]));
                    format!(
                        "sub.u32 %r{id}, %r{id}, 1;
                        setp.ne.and.u32 %go, %r{id}, 0, %p{more}; @%go bra {again};"
                    )
                }
                Node::Variable(_) | Node::Result(..) => unreachable!("its loop or load sets it"),
            };
            self.line(line);
        }
    }

    fn store(&mut self, store: &Store) {
        self.address(store.buffer, &register(store.at));
        let (suffix, words) = access(store.count, store.words.iter().copied().map(register));
        self.line(format!(
            "@%p{} st.global.{suffix} [%address], {words};",
            store.when
        ));
    }

    /// Passes a subgroup's bytes through shared memory, so that each instruction fills whole
    /// sectors. Stores with gaps between their threads take several times as long.
    fn store_together(&mut self, store: &Store, live: Id) {
        let Store {
            at, count, when, ..
        } = *store;
        let bytes = store.access_bytes();
        self.line(format!("mad.lo.u32 %at, %lane, {count}, %slots;"));
        for (index, words) in (0..).zip(store.words.chunks(bytes as usize / 4)) {
            let (suffix, words) = access(bytes, words.iter().copied().map(register));
            self.line(format!(
                "st.shared.{suffix} [%at+{}], {words};",
                index * bytes
            ));
        }
        self.line(format!(
            "bar.warp.sync -1;
            and.pred %go, %p{live}, %p{when}; vote.sync.ballot.b32 %end, %go, -1;
            popc.b32 %end, %end; mad.lo.u32 %end, %end, {count}, %slots;
            shfl.sync.idx.b32 %at, %r{at}, 0, 31, -1; mad.lo.u32 %at, %lane, {bytes}, %at;"
        ));
        self.address(store.buffer, "%at");
        let (suffix, words) = access(bytes, (0..).map(|index| format!("%w{index}")));
        self.line(format!("mad.lo.u32 %at, %lane, {bytes}, %slots;"));
        for offset in (0..LANES * count).step_by((LANES * bytes) as usize) {
            self.line(format!(
                "add.u32 %w0, %at, {offset}; setp.lt.u32 %go, %w0, %end;
                ld.shared.{suffix} {words}, [%at+{offset}];
                @%go st.global.{suffix} [%address+{offset}], {words};"
            ));
        }
        self.line("bar.warp.sync -1;".into());
    }
}

/// An operation with a rounding mode is never fused with another.
fn compute(id: Id, op: Op, [a, b, c]: [Id; 3]) -> String {
    let unary = |name| format!("{name} %r{id}, %r{a};");
    let binary = |name| format!("{name} %r{id}, %r{a}, %r{b};");
    let compare = |name| format!("setp.{name} %p{id}, %r{a}, %r{b};");
    match op {
        Op::And => binary("and.b32"),
        Op::Or => binary("or.b32"),
        Op::Xor => binary("xor.b32"),
        Op::Shl => binary("shl.b32"),
        Op::Shr => binary("shr.u32"),
        Op::SignedShr => binary("shr.s32"),
        Op::Add => binary("add.u32"),
        Op::Sub => binary("sub.u32"),
        Op::Mul => binary("mul.lo.u32"),
        Op::Div => binary("div.u32"),
        Op::Min => binary("min.u32"),
        Op::SignedMax => binary("max.s32"),
        Op::LeadingZeros => unary("clz.b32"),
        Op::ToInt => unary("cvt.rzi.s32.f32"),
        Op::FromInt => unary("cvt.rn.f32.s32"),
        Op::FloatAdd => binary("add.rn.f32"),
        Op::FloatSub => binary("sub.rn.f32"),
        Op::FloatMul => binary("mul.rn.f32"),
        Op::Fma => format!("fma.rn.f32 %r{id}, %r{a}, %r{b}, %r{c};"),
        Op::Floor => unary("cvt.rmi.f32.f32"),
        Op::Reciprocal => unary("rcp.approx.ftz.f32"),
        Op::Root => unary("sqrt.rn.f32"),
        Op::Limit => format!("max.f32 %r{id}, %r{a}, 0f00000000; min.f32 %r{id}, %r{id}, %r{b};"),
        Op::Quotient => binary("div.rn.f32"),
        Op::Round => unary("cvt.rni.f32.f32"),
        Op::Less => compare("lt.u32"),
        Op::Equal => compare("eq.u32"),
        Op::FloatLess => compare("lt.f32"),
        Op::FloatEqual => compare("eq.f32"),
        Op::Both => format!("and.pred %p{id}, %p{a}, %p{b};"),
        Op::Either => format!("or.pred %p{id}, %p{a}, %p{b};"),
        Op::Not => format!("not.pred %p{id}, %p{a};"),
        Op::Select | Op::Rarely => format!("selp.b32 %r{id}, %r{b}, %r{c}, %p{a};"),
    }
}

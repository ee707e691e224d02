//! Finds a thread's pixels, and moves their samples from and to memory.

use wavelane_math::Lanes;

use super::{
    Channel, Form, Input, Programs, Recipe,
    steps::{Pixel, Steps},
};
use crate::{
    records::LANES,
    trace::{Code, Mask, Node, Op, Store, TABLES, THREADS, Tape, Word},
};

/// A task's fields start with the place of its tables, its first column, the threads and the
/// subgroups in a row, and the picture's width and height. Then each place has four.
pub const HEAD: usize = 6;
pub const TABLE: usize = 0;

pub fn write(recipe: &Recipe, form: Form, programs: &Programs) -> Code {
    let count = HEAD + 4 * recipe.places.len();
    let tape = &Tape::new(
        programs.is_cuda,
        if programs.are_batched { 3 } else { count },
    );
    let argument = |index| -> Word { tape.add(Node::Argument(index)) };
    let (mut group, thread): (Word, Word) = (tape.add(Node::Group), tape.add(Node::Thread));
    let fields = if programs.are_batched {
        let [first, groups, tasks] = [0, 1, 2].map(argument);
        // Spare workgroups at the end of a launch fall beyond the last picture.
        let task = (group / groups).binary::<u32>(Op::Min, tasks - tape.literal(1));
        group = group - task * groups;
        let at = first + task * (4 * count as u32);
        Vec::from_iter((0..count as u32).map(|index| tape.load(TABLES, at + 4 * index, 4)[0]))
    } else {
        Vec::from_iter((0..count).map(argument))
    };
    let [table, left, threads, subgroups, width, height] = *fields.first_chunk().expect("counted");
    let subgroup = group * (THREADS / LANES) + thread / LANES;
    let row = if form.is_flat {
        tape.literal(0)
    } else {
        subgroup / subgroups
    };
    let column = (subgroup - row * subgroups) * LANES + (thread & (LANES - 1));
    let memory = Memory {
        tape,
        recipe,
        form,
        places: &fields[HEAD..],
        column,
        row,
        x: left + column * form.pixels,
        y: row * form.rows,
        size: [width, height],
        live: column.less(threads) & (row * form.rows).less(height),
    };
    let read = |input, pixel| memory.read(input, pixel);
    let steps = Steps::new(tape, recipe, table, memory.has_row(1), &read);
    let sample = |channel, pixel| steps.output(channel, pixel);
    let stores = match form.is_wide {
        true => memory.store_vectors(sample),
        false => memory.store_samples(sample),
    };
    let last = recipe
        .places
        .iter()
        .fold(TABLES, |last, place| place.buffer.max(last));
    Code::new(tape, last + 1, memory.live, stores)
}

struct Memory<'a> {
    tape: &'a Tape,
    recipe: &'a Recipe<'a>,
    form: Form,
    places: &'a [Word<'a>],
    /// The thread's place among the others, and its first pixel.
    column: Word<'a>,
    row: Word<'a>,
    x: Word<'a>,
    y: Word<'a>,
    size: [Word<'a>; 2],
    live: Mask<'a>,
}

impl<'a> Memory<'a> {
    fn has_row(&self, y: u32) -> Mask<'a> {
        if y == 0 {
            self.live
        } else {
            (self.y + y).less(self.size[1])
        }
    }

    /// The number of the sample for a pixel that is `distance` from the thread's first along an
    /// axis. A pixel outside the picture takes that of the nearest inside.
    fn index(&self, channel: &Channel, axis: usize, distance: i32) -> Word<'a> {
        let (first, step) = [(self.x, channel.step.0), (self.y, channel.step.1)][axis];
        let at = first + distance as u32;
        let mut at = match distance {
            ..0 => at.by(Op::SignedMax, 0),
            0 => at,
            _ => at.binary(Op::Min, self.size[axis] + u32::MAX),
        };
        if self.form.has_phases && step > 1 {
            at = (at + self.places[4 * channel.plane + 2 + axis]).by(Op::SignedMax, 0);
        }
        // Any steps above 2 share a kernel.
        if step > 2 {
            at / at.splat(step)
        } else {
            at / step
        }
    }

    fn row_start(&self, channel: &Channel, y: u32) -> Word<'a> {
        let (origin, stride) = (
            self.places[4 * channel.plane],
            self.places[4 * channel.plane + 1],
        );
        match channel.step.1 {
            _ if self.form.is_flat => origin,
            2 if !self.form.has_phases => origin + self.row * stride,
            _ => origin + self.index(channel, 1, y as i32) * stride,
        }
    }

    fn buffer(&self, channel: &Channel) -> usize {
        self.recipe.places[channel.plane].buffer
    }

    /// Where the thread's vectors are in a row of a channel's plane, and their size.
    fn vectors(&self, channel: &Channel, y: u32) -> (Word<'a>, u32) {
        let span = channel.span(self.form.pixels);
        (self.row_start(channel, y) + self.column * span, span)
    }

    fn read(&self, input: usize, Pixel { mut x, y }: Pixel) -> Word<'a> {
        let channel = match self.recipe.inputs[input] {
            Input::Samples(ref channel) => channel,
            Input::Constant(bits) => return self.tape.constant(bits),
        };
        let buffer = self.buffer(channel);
        if self.form.is_wide && (0..self.form.pixels as i32).contains(&x) {
            let ((at, span), byte) = (
                self.vectors(channel, y),
                channel.span(x as u32) + channel.offset,
            );
            let word = self.tape.load(buffer, at, span)[byte as usize / 4];
            return word >> (8 * (byte % 4)) & u32::MAX >> (32 - 8 * channel.bytes);
        }
        if channel.step.0 == 2 && !self.form.has_phases {
            x &= !1;
        }
        let at =
            self.row_start(channel, y) + self.index(channel, 0, x) * channel.pitch + channel.offset;
        let pieces = self.pieces(channel);
        let pieces =
            pieces.map(|(byte, size)| self.tape.load(buffer, at + byte, size)[0] << (8 * byte));
        pieces
            .reduce(|low, high| low | high)
            .expect("a sample has bytes")
    }

    /// The offsets and sizes of the accesses to one sample.
    fn pieces(&self, channel: &Channel) -> impl Iterator<Item = (u32, u32)> + use<> {
        let size = if self.form.is_aligned {
            channel.bytes
        } else {
            1
        };
        (0..channel.bytes)
            .step_by(size as usize)
            .map(move |byte| (byte, size))
    }

    /// The pixels for which the thread makes a sample of a channel.
    fn pixels(&self, channel: &Channel) -> impl Iterator<Item = Pixel> + use<> {
        let (Form { pixels, rows, .. }, (across, down)) = (self.form, channel.step);
        let row = move |y| {
            (0..pixels as i32)
                .step_by(across as usize)
                .map(move |x| Pixel { x, y })
        };
        (0..rows).step_by(down as usize).flat_map(row)
    }

    fn store_vectors(&self, sample: impl Fn(usize, Pixel) -> Word<'a>) -> Vec<Store> {
        let (mut stores, outputs) = (
            Vec::new(),
            Vec::from_iter(self.recipe.outputs.iter().enumerate()),
        );
        for channels in outputs.chunk_by(|a, b| a.1.plane == b.1.plane) {
            let first = channels[0].1;
            for y in (0..self.form.rows).step_by(first.step.1 as usize) {
                let (at, span) = self.vectors(first, y);
                let mut words = vec![None; span as usize / 4];
                for &(index, channel) in channels {
                    for pixel in self.pixels(channel).filter(|pixel| pixel.y == y) {
                        let byte = channel.span(pixel.x as u32) + channel.offset;
                        let (word, bits) = (
                            &mut words[byte as usize / 4],
                            sample(index, pixel) << (8 * (byte % 4)),
                        );
                        *word = Some(word.map_or(bits, |word| word + bits));
                    }
                }
                let words = Vec::from_iter(words.into_iter().flatten());
                stores.push(Store::new(
                    self.buffer(first),
                    at,
                    span,
                    &words,
                    self.has_row(y),
                ));
            }
        }
        stores
    }

    fn store_samples(&self, sample: impl Fn(usize, Pixel) -> Word<'a>) -> Vec<Store> {
        let (mut stores, outputs) = (Vec::new(), &self.recipe.outputs);
        for (index, channel) in outputs.iter().enumerate() {
            // A row of packed 4:2:2 always ends in a whole pair.
            let has_pairs = outputs
                .iter()
                .any(|it| it.plane == channel.plane && it.step.0 == 2);
            for pixel in self.pixels(channel) {
                let (x, mut when) = (self.x + pixel.x as u32, self.has_row(pixel.y));
                if pixel.x > 0 && !has_pairs {
                    when = when & x.less(self.size[0]);
                }
                let at = self.row_start(channel, pixel.y)
                    + x / channel.step.0 * channel.pitch
                    + channel.offset;
                let bits = sample(index, pixel);
                stores.extend(self.pieces(channel).map(|(byte, size)| {
                    Store::new(
                        self.buffer(channel),
                        at + byte,
                        size,
                        &[bits >> (8 * byte)],
                        when,
                    )
                }));
            }
        }
        stores
    }
}

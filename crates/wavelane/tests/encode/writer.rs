//! Codestreams that no test could afford to code.

use std::sync::Arc;

use wavelane::{Container, EncodeOptions, Source as _};
use wavelane_codestream::{
    Codestream, Request,
    write::{Coded, CodedBlock, Cut, Store, Writer},
};

use crate::support::Source;

#[test]
fn a_tile_of_over_4_gib_is_cut_into_parts() {
    let options = EncodeOptions {
        container: Container::Codestream,
        levels: Some(0),
        block_size: (4, 4),
        precincts: vec![(32, 32)],
        ..EncodeOptions::default()
    };
    let small = Source::scene((288, 288), 1, 8).encode(&options).unwrap().0;
    let small = Codestream::open(Arc::new(small), 0..u64::MAX).unwrap();
    let writer = Writer {
        header: small.header().clone(),
        tiles: Default::default(),
        tile_parts: Default::default(),
        plt: true,
    };
    // All blocks share one megabyte, each from its own offset.
    let (count, length) = (72 * 72, 1 << 20);
    let bytes = Vec::from_iter((0..length + count).map(|at| (at % 251) as u8));
    let mut store = Store::new(u64::MAX, None);
    store.append(&bytes).unwrap();
    let block = |index: u32| CodedBlock {
        offset: index.into(),
        planes: 1,
        cuts: 0..1,
    };
    let coded = Coded {
        blocks: (0..count).map(block).collect(),
        cuts: vec![Cut {
            passes: 1,
            end: length,
            layer: 0,
        }],
    };
    let stream = Arc::new(writer.write(&coded, &store).unwrap());
    assert!(stream.len() > 5 << 30);

    let request = Request {
        area: writer.header.image,
        reduce: 0,
        layers: 1,
        partial: false,
        memory_limit: u64::MAX,
    };
    let large = Codestream::open(stream.clone(), 0..u64::MAX).unwrap();
    let (tile, report) = large.plan((0, 0), &request, &[0]).unwrap();
    assert_eq!(
        (tile.blocks.len(), report),
        (count as usize, Default::default())
    );
    for (index, &block) in tile.blocks.iter().enumerate() {
        let (range, mut start) = (tile.chunks(block).next().unwrap().range(), [0; 4]);
        stream.read_at(range.start, &mut start).unwrap();
        assert_eq!((block.bytes, &start[..]), (length, &bytes[index..][..4]));
    }
}

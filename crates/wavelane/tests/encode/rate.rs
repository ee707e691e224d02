//! Budgets, quality targets and layers.

use fastrand::Rng;
use wavelane::{BlockCoder, Container, Depth, EncodeOptions, Error, Progression, Rate, TileParts};

use crate::support::{
    CODERS, Source, assert_refused, encoders, options, random_options, random_source,
};

#[test]
fn a_budget_is_met_and_more_bytes_give_a_better_picture() {
    for source in [
        Source::scene((320, 240), 3, 8),
        Source::scene((300, 300), 1, 16),
    ] {
        for (coder, fill) in CODERS.into_iter().zip([0.99, 0.97]) {
            let mut before = 20.0;
            for ratio in [100.0, 30.0, 10.0, 4.0] {
                let (file, report) = source.encode(&options(coder, Rate::Ratio(ratio))).unwrap();
                let used = file.len() as f64 * ratio / source.bytes[0].len() as f64;
                assert!((fill..=1.0).contains(&used), "{coder:?} {ratio}: {used}");
                assert!(report.warnings.is_empty() && !report.lossless);
                let psnr = source.psnr(&file, None);
                assert!(psnr > before, "{coder:?} {ratio}: {psnr}");
                before = psnr;
            }
        }
    }
}

#[test]
fn a_budget_is_met_by_a_picture_of_few_blocks() {
    let source = Source::scene((96, 80), 1, 8);
    for (coder, percent) in CODERS.into_iter().zip([99, 97]) {
        for budget in (600..4000).step_by(97) {
            let report = source
                .encode(&options(coder, Rate::Bytes(budget)))
                .unwrap()
                .1;
            let fits = (budget * percent..=budget * 100).contains(&(report.bytes * 100));
            assert!(fits, "{coder:?}: {} of {budget}", report.bytes);
        }
    }
}

#[test]
fn a_budget_near_the_headers_is_never_exceeded() {
    for (bits, coder) in [8, 30]
        .into_iter()
        .flat_map(|it| CODERS.map(|coder| (it, coder)))
    {
        let source = Source::scene((32, 32), 3, bits);
        let sizes = (200..340).step_by(7).filter_map(|budget| {
            let report = source.encode(&options(coder, Rate::Bytes(budget))).ok()?.1;
            assert!(report.bytes <= budget);
            Some(report.bytes)
        });
        assert!((5..20).contains(&sizes.count()));
    }
}

#[test]
fn a_psnr_is_met_without_waste() {
    for source in [
        Source::scene((200, 150), 3, 8),
        Source::scene((250, 200), 1, 12),
    ] {
        for (coder, target) in CODERS
            .into_iter()
            .flat_map(|it| [(it, 27.0), (it, 40.0), (it, 58.0)])
        {
            let (file, report) = source.encode(&options(coder, Rate::Psnr(target))).unwrap();
            let psnr = source.psnr(&file, None);
            assert!(psnr >= target && (report.psnr.unwrap() - psnr).abs() < 1e-6);
            let less = options(coder, Rate::Bytes(report.bytes * 97 / 100));
            let psnr = source.psnr(&source.encode(&less).unwrap().0, None);
            assert!(psnr < target, "{coder:?}: {psnr}");
        }
    }
}

#[test]
fn random_pictures_keep_to_their_targets_and_their_bytes_do_not_depend_on_the_machine() {
    let mut encoders = encoders();
    for seed in 0..120 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let source = random_source(rng, 27);
        let mut options = random_options(rng, &source);
        let lossless = source.encode(&options).unwrap().1.bytes;
        options.rate = match rng.bool() {
            true => Rate::Bytes(rng.u64(lossless / 8..2 * lossless)),
            false => Rate::Psnr(5.0 + 90.0 * rng.f64()),
        };
        let (file, report) = match source.encode(&options) {
            Err(Error::Request(why)) if why.contains("too few") => continue,
            outcome => outcome.unwrap(),
        };
        let psnr = source.psnr(&file, None);
        assert!(
            report
                .psnr
                .is_none_or(|it| it == psnr || (it - psnr).abs() < 1e-6)
        );
        assert!(!report.lossless || psnr.is_infinite());
        match options.rate {
            Rate::Psnr(target) => assert!(psnr >= target),
            Rate::Bytes(budget) => {
                let is_excused = report.warnings.iter().any(|it| it.contains("allowed"));
                assert!(
                    report.bytes <= budget && (is_excused || report.bytes * 100 >= budget * 97)
                );
            }
            _ => unreachable!(),
        }
        let turn = seed as usize % encoders.len();
        assert!(source.encode_rows(&mut encoders[turn], &options).unwrap() == file);
    }
}

#[test]
fn the_9_7_wavelet_is_right_at_every_edge() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let source = Source::scene((rng.u32(1..24), rng.u32(1..24)), 3, 8);
        // A profile rules out falling back on the 5/3 wavelet.
        let options = EncodeOptions {
            rate: Rate::Bytes(u64::MAX),
            profile: 2,
            levels: Some(rng.u8(..6)),
            ..random_options(rng, &source)
        };
        let (file, report) = source.encode(&options).unwrap();
        assert!(
            !report.lossless && source.psnr(&file, None) > 70.0,
            "seed {seed}"
        );
    }
}

#[test]
fn a_budget_beyond_all_need_gives_a_lossless_file_and_one_below_the_headers_an_error() {
    let source = Source::scene((64, 64), 3, 8);
    for coder in CODERS {
        let (file, report) = source
            .encode(&options(coder, Rate::Bytes(1 << 20)))
            .unwrap();
        assert!(file == source.encode(&options(coder, Rate::Lossless)).unwrap().0);
        assert!(report.lossless && report.warnings[0].contains("it is lossless"));
        assert_refused(source.encode(&options(coder, Rate::Bytes(150))), "too few");
    }
}

#[test]
fn each_layer_improves_the_picture() {
    let source = Source::scene((320, 240), 3, 8);
    for rate in [Rate::Lossless, Rate::Ratio(5.0)] {
        let options = EncodeOptions {
            layers: 12,
            ..options(BlockCoder::Classic, rate)
        };
        let file = source.encode(&options).unwrap().0;
        let psnrs = Vec::from_iter((1..=12).map(|layers| source.psnr(&file, Some(layers))));
        assert!(
            psnrs[0] > 20.0 && psnrs.is_sorted_by(|a, b| a < b),
            "{psnrs:?}"
        );
    }
}

#[test]
fn no_component_passes_its_cap_and_the_others_take_what_it_leaves() {
    let mut rng = Rng::with_seed(4);
    let planes = [(vec![Depth::unsigned(12); 3], (1, 1))];
    let source = Source::new((256, 128), &planes, |_, _, channel| {
        0.5 + (rng.f64() - 0.5) / if channel == 0 { 1.0 } else { 64.0 }
    });
    let options = EncodeOptions {
        container: Container::Codestream,
        component_bytes: Some(16_000),
        component_transform: Some(false),
        progression: Progression::CPRL,
        tile_parts: TileParts {
            by_component: true,
            ..TileParts::default()
        },
        ..options(BlockCoder::Classic, Rate::Bytes(20_000))
    };
    let file = source.encode(&options).unwrap().0;
    let starts = file.windows(10).filter(|it| it[..4] == [0xFF, 0x90, 0, 10]);
    let lengths = Vec::from_iter(starts.map(|it| u32::from_be_bytes([it[6], it[7], it[8], it[9]])));
    assert_eq!(lengths.len(), 3);
    assert!((15_500..=16_000).contains(&lengths[0]), "{lengths:?}");
    assert!((19_800..=20_000).contains(&file.len()), "{}", file.len());
}

//! Writes small files for the fuzz targets to start from, into the folder given.

use std::{env, fs, io, path::PathBuf};

use wavelane_testkit::{Options, Picture, jp2};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).expect("a folder"));
    fs::create_dir_all(&folder)?;
    let mut rng = fastrand::Rng::with_seed(0);
    for index in 0..400 {
        let options = Options::random(&mut rng);
        let bytes = Picture::random(&mut rng).encode(&options).bytes;
        if bytes.len() <= 4096 {
            fs::write(folder.join(format!("{index}.j2k")), bytes)?;
        }
    }

    let palette = [
        jp2::boxed(b"pclr", &[0, 2, 3, 7, 7, 7, 10, 20, 30, 40, 50, 60]),
        jp2::boxed(b"cmap", &[0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 2]),
    ];
    let alpha = [2_u16, 0, 0, 1, 1, 1, 0].map(u16::to_be_bytes);
    let alpha = [jp2::boxed(b"cdef", alpha.as_flattened())];
    let resolution = [jp2::boxed(
        b"res ",
        &jp2::boxed(b"resc", &[0, 72, 0, 1, 0, 72, 0, 1, 1, 1]),
    )];
    let profile = [jp2::boxed(
        b"colr",
        &[&[2, 0, 0][..], &gray_profile()].concat(),
    )];
    let others = [
        jp2::boxed(b"asoc", &jp2::boxed(b"xml ", b"<a/>")),
        jp2::boxed(b"uuid", &[7; 20]),
    ];
    // The number of components, the enumerated colour space, and more boxes.
    let kinds: [(usize, u32, &[Vec<u8>]); 7] = [
        (1, 16, &palette),
        (2, 17, &alpha),
        (1, 17, &profile),
        (3, 16, &resolution),
        (3, 18, &[]),
        (3, 14, &[]),
        (4, 12, &[]),
    ];
    for (index, (components, space, boxes)) in kinds.into_iter().enumerate() {
        let options = Options::new(6, 5, components, 8);
        let header = [boxes, &[jp2::enumerated_color(space)]].concat();
        let file = jp2::wrap(
            &options,
            &Picture::Noise.encode(&options).bytes,
            &header,
            &others,
        );
        fs::write(folder.join(format!("{index}.jp2")), file)?;
    }
    Ok(())
}

/// An ICC profile with only a grey curve, of gamma 2.
fn gray_profile() -> Vec<u8> {
    let mut profile = vec![0; 128];
    profile[..24].copy_from_slice(b"\0\0\0\xA0\0\0\0\0\x02\0\0\0scnrGRAYXYZ ");
    profile[36..40].copy_from_slice(b"acsp");
    profile.extend(b"\0\0\0\x01kTRC\0\0\0\x90\0\0\0\x0Ecurv\0\0\0\0\0\0\0\x01\x02\0\0\0");
    profile
}

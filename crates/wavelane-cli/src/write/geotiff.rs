//! GeoTIFF's tags (OGC 19-008), taken from GeoJP2 and moved to the region and reduction.

use wavelane::Plane;

use crate::ifd::{self, Directory, Embedded, Field};

const PIXEL_SCALE: u16 = 33550;
const TIEPOINTS: u16 = 33922;
const TRANSFORMATION: u16 = 34264;
const KEYS: u16 = 34735;
/// Rational polynomial coefficients, as satellite scenes have.
const RPC: u16 = 50844;
/// The keys' numbers and text, and GDAL's metadata and no-data value.
const UNCHANGED: [u16; 4] = [34736, 34737, 42112, 42113];
const PLACING: [u16; 5] = [PIXEL_SCALE, TIEPOINTS, TRANSFORMATION, KEYS, RPC];

/// Whether a tag belongs in GeoJP2.
pub fn is_geotiff(tag: u16) -> bool {
    PLACING.contains(&tag) || UNCHANGED.contains(&tag)
}

/// The tags that place `plane`, or nothing if `geojp2` cannot be read.
pub fn fields(geojp2: &[u8], plane: &Plane) -> Option<Directory> {
    let mut fields = ifd::select(Embedded::new(geojp2.into())?.first_directory()?, is_geotiff);
    let [mut scale, mut tiepoints, mut matrix, keys, mut rpc] =
        PLACING.map(|tag| fields.get(&tag).map_or(Vec::new(), Field::numbers));

    // GTRasterTypeGeoKey says whether whole raster positions are pixels' corners or centres.
    let is_point = keys
        .chunks(4)
        .skip(1)
        .any(|key| key == [1025.0, 0.0, 1.0, 2.0]);
    let axes = [
        (plane.origin.0, plane.scale.0),
        (plane.origin.1, plane.scale.1),
    ];
    for (axis, (origin, step)) in axes.into_iter().enumerate() {
        // An old raster position is `shift + step * new`.
        let (corner, step) = (origin as f64, step as f64);
        let centre = corner + (step - 1.0) / 2.0;
        let shift = if is_point { centre } else { corner };

        match (&mut tiepoints[..], scale.get(axis)) {
            // Simple readers assume that the one tiepoint is at (0, 0), so its model end moves.
            // Readers disagree on what a negative scale means; moving the raster end suits all.
            (point @ [_, _, _, _, _, _], Some(&size)) if size > 0.0 => {
                point[axis] /= step;
                point[3 + axis] += shift * [size, -size][axis];
            }
            (points, _) => {
                points
                    .chunks_exact_mut(6)
                    .for_each(|point| point[axis] = (point[axis] - shift) / step);
            }
        }
        if let Some(size) = scale.get_mut(axis) {
            *size *= step;
        }
        for row in matrix.chunks_exact_mut(4) {
            row[3] += row[axis] * shift;
            row[axis] *= step;
        }
        // Offsets and scales, each for lines and then samples. They always count from centres.
        if let [_, _, line, sample, _, _, _, line_scale, sample_scale, ..] = &mut rpc[..] {
            let (offset, scale) = if axis == 0 {
                (sample, sample_scale)
            } else {
                (line, line_scale)
            };
            *offset = (*offset - centre) / step;
            *scale /= step;
        }
    }
    for (tag, values) in [
        (PIXEL_SCALE, scale),
        (TIEPOINTS, tiepoints),
        (TRANSFORMATION, matrix),
        (RPC, rpc),
    ] {
        if fields.remove(&tag).is_some() && !values.is_empty() {
            fields.insert(tag, Field::doubles(values));
        }
    }
    Some(fields)
}

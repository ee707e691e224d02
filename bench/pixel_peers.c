/* babl and libyuv behind one signature, for wavelane-bench. Planes follow one another unpadded,
   sizes are even, and video is BT.601 in limited range. */

#include <babl/babl.h>
#include <libyuv/convert.h>
#include <libyuv/convert_argb.h>
#include <libyuv/convert_from.h>
#include <libyuv/convert_from_argb.h>
#include <libyuv/planar_functions.h>

const void *babl_prepare(const char *from, const char *to) {
    static int ready;
    if (!ready++) babl_init();
    return babl_fish(from, to);
}

void babl_run(const void *fish, const void *in, void *out, long pixels) {
    babl_process(fish, in, out, pixels);
}

#define PEER(name, call) \
    void libyuv_##name(const uint8_t *in, uint8_t *out, int w, int h) { call; }
#define PLANE(p, index) p + index * w * h, w
#define I420(p) p, w, p + w * h, w / 2, p + w * h * 5 / 4, w / 2
#define I422(p) p, w, p + w * h, w / 2, p + w * h * 3 / 2, w / 2
#define NV12(p) p, w, p + w * h, w

/* libyuv names channels by their order in a little-endian word: its ARGB is our sbgra8. */
PEER(srgb8_i420, RAWToI420(in, 3 * w, I420(out), w, h))
PEER(i420_srgb8, I420ToRAW(I420(in), out, 3 * w, w, h))
PEER(nv12_srgb8, NV12ToRAW(NV12(in), out, 3 * w, w, h))
PEER(sbgra8_nv12, ARGBToNV12(in, 4 * w, NV12(out), w, h))
PEER(nv12_sbgra8, NV12ToARGB(NV12(in), out, 4 * w, w, h))
PEER(i422_yuyv, I422ToYUY2(I422(in), out, 2 * w, w, h))
PEER(yuyv_i422, YUY2ToI422(in, 2 * w, I422(out), w, h))
PEER(i420_nv12, I420ToNV12(I420(in), NV12(out), w, h))
PEER(nv12_i420, NV12ToI420(NV12(in), I420(out), w, h))
PEER(sbgra8_srgba8, ARGBToABGR(in, 4 * w, out, 4 * w, w, h))
PEER(srgb8_sbgra8, RAWToARGB(in, 3 * w, out, 4 * w, w, h))
PEER(sbgra8_srgb8, ARGBToRAW(in, 4 * w, out, 3 * w, w, h))
PEER(planar_srgb8_srgb8, MergeRGBPlane(PLANE(in, 0), PLANE(in, 1), PLANE(in, 2), out, 3 * w, w, h))
PEER(srgb8_planar_srgb8, SplitRGBPlane(in, 3 * w, PLANE(out, 0), PLANE(out, 1), PLANE(out, 2), w, h))
PEER(planar_srgba8_sbgra8,
     MergeARGBPlane(PLANE(in, 0), PLANE(in, 1), PLANE(in, 2), PLANE(in, 3), out, 4 * w, w, h))
PEER(sbgra8_planar_srgba8,
     SplitARGBPlane(in, 4 * w, PLANE(out, 0), PLANE(out, 1), PLANE(out, 2), PLANE(out, 3), w, h))

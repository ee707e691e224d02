// OpenJPEG and OpenJPH behind one C interface, from bytes in memory to packed pixels.
// Each keeps whatever its library lets a caller keep between images.

#include <openjpeg.h>
#include <openjph/ojph_codestream.h>
#include <openjph/ojph_file.h>
#include <openjph/ojph_mem.h>
#include <openjph/ojph_message.h>
#include <openjph/ojph_params.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <vector>

struct Request {
  const uint8_t* bytes;
  size_t size;
  uint32_t x, y, width, height;  // A width of 0 is the whole image.
  uint32_t reduce, threads;
  bool planar;
};

struct Peer {
  std::vector<uint8_t> pixels;
  std::unique_ptr<ojph::codestream> codestream;
};

namespace {

struct Plane {
  size_t width, height;
  uint32_t depth;
  bool is_signed;

  bool operator==(const Plane&) const = default;
  size_t sample_bytes() const { return depth <= 8 ? 1 : depth <= 16 ? 2 : 4; }
};

// Sizes the output, and says whether the planes are to be interleaved.
bool prepare(Peer& peer, const Request& request, const std::vector<Plane>& planes) {
  size_t size = 0;
  for (const Plane& plane : planes) size += plane.width * plane.height * plane.sample_bytes();
  peer.pixels.resize(size);
  return !request.planar && std::ranges::count(planes, planes[0]) == std::ssize(planes);
}

// A fixed channel count lets the compiler vectorize the loop; 0 takes it from `channels`.
template <class T, size_t Fixed>
void interleave(const int32_t* const* in, size_t channels, size_t count, int32_t low, int32_t high,
                T* __restrict out) {
  const size_t n = Fixed ? Fixed : channels;
  for (size_t i = 0; i < count; i++)
    for (size_t c = 0; c < n; c++) out[i * n + c] = T(std::min(std::max(in[c][i], low), high));
}

// Clamps, narrows and interleaves `count` pixels, and returns the end of the output.
uint8_t* pack(const int32_t* const* in, size_t channels, size_t count, const Plane& plane,
              uint8_t* out) {
  const int64_t range = int64_t(1) << plane.depth, low = plane.is_signed ? -range / 2 : 0;
  auto as = [&]<class T>(T* samples) {
    auto kernel = channels == 1   ? interleave<T, 1>
                  : channels == 3 ? interleave<T, 3>
                  : channels == 4 ? interleave<T, 4>
                                  : interleave<T, 0>;
    kernel(in, channels, count, low, std::min<int64_t>(low + range - 1, INT32_MAX), samples);
  };
  switch (plane.sample_bytes()) {
    case 1: as(out); break;
    case 2: as(reinterpret_cast<uint16_t*>(out)); break;
    default: as(reinterpret_cast<uint32_t*>(out));
  }
  return out + channels * count * plane.sample_bytes();
}

struct Cursor {
  const Request& request;
  size_t position = 0;
};

opj_stream_t* open_stream(Cursor& cursor) {
  // Reads longer than the buffer go around it, so a small one saves a copy.
  opj_stream_t* stream = opj_stream_create(4096, OPJ_TRUE);
  opj_stream_set_user_data(stream, &cursor, nullptr);
  opj_stream_set_user_data_length(stream, cursor.request.size);
  opj_stream_set_read_function(stream, [](void* out, OPJ_SIZE_T count, void* data) -> OPJ_SIZE_T {
    auto& [request, position] = *static_cast<Cursor*>(data);
    if (position >= request.size) return -1;
    count = std::min(count, request.size - position);
    std::memcpy(out, request.bytes + position, count);
    position += count;
    return count;
  });
  opj_stream_set_skip_function(stream, [](OPJ_OFF_T count, void* data) {
    static_cast<Cursor*>(data)->position += count;
    return count;
  });
  opj_stream_set_seek_function(stream, [](OPJ_OFF_T position, void* data) -> OPJ_BOOL {
    static_cast<Cursor*>(data)->position = position;
    return OPJ_TRUE;
  });
  return stream;
}

void decode_openjph(Peer& peer, const Request& request) {
  ojph::codestream& codestream = *peer.codestream;
  ojph::mem_infile file;
  file.open(request.bytes, request.size);
  codestream.read_headers(&file);
  codestream.restrict_input_resolution(request.reduce, request.reduce);

  // OpenJPH cannot decode a region, so it decodes every row and the region is packed.
  const ojph::param_siz siz = codestream.access_siz();
  std::vector<Plane> planes;
  std::vector<ojph::point> corners;
  size_t lines = 0;
  for (uint32_t c = 0; c < siz.get_num_components(); c++) {
    auto place = [&](uint64_t at, uint64_t offset, uint64_t step) {
      step <<= request.reduce;
      return uint32_t((offset + at + step - 1) / step - (offset + step - 1) / step);
    };
    const ojph::point offset = siz.get_image_offset(), step = siz.get_downsampling(c);
    Plane plane{siz.get_recon_width(c), siz.get_recon_height(c), siz.get_bit_depth(c),
                siz.is_signed(c)};
    lines += plane.height;
    corners.emplace_back(place(request.x, offset.x, step.x), place(request.y, offset.y, step.y));
    if (request.width) {
      const size_t right = place(request.x + uint64_t(request.width), offset.x, step.x);
      const size_t bottom = place(request.y + uint64_t(request.height), offset.y, step.y);
      if (right > plane.width || bottom > plane.height) throw std::out_of_range("region");
      plane.width = right - corners[c].x;
      plane.height = bottom - corners[c].y;
    }
    planes.push_back(plane);
  }
  const bool interleaved = prepare(peer, request, planes);
  codestream.set_planar(!interleaved && !codestream.access_cod().is_using_color_transform());
  codestream.create();

  std::vector<const int32_t*> rows(planes.size());
  std::vector<size_t> pulled(planes.size());
  std::vector<uint8_t*> outs{peer.pixels.data()};
  for (const Plane& plane : planes)
    outs.push_back(outs.back() + plane.width * plane.height * plane.sample_bytes());
  while (lines--) {
    uint32_t c;
    const ojph::line_buf* line = codestream.pull(c);
    rows[c] = line->i32 + corners[c].x;
    if (pulled[c]++ - corners[c].y >= planes[c].height) continue;
    if (!interleaved)
      outs[c] = pack(&rows[c], 1, planes[c].width, planes[c], outs[c]);
    else if (c + 1 == planes.size())
      outs[0] = pack(rows.data(), rows.size(), planes[c].width, planes[c], outs[0]);
  }
  codestream.close();
}

}  // namespace

extern "C" {

Peer* peer_new() {
  ojph::set_message_level(ojph::OJPH_MSG_NO_MSG);
  return new Peer;
}

void peer_delete(Peer* peer) { delete peer; }

const uint8_t* peer_pixels(Peer* peer, size_t* size) {
  *size = peer->pixels.size();
  return peer->pixels.data();
}

bool peer_openjph(Peer* peer, const Request* request) try {
  if (peer->codestream)
    peer->codestream->restart();
  else
    peer->codestream = std::make_unique<ojph::codestream>();
  decode_openjph(*peer, *request);
  return true;
} catch (...) {
  peer->codestream.reset();
  return false;
}

bool peer_openjpeg(Peer* peer, const Request* request) {
  const bool bare = request->size > 0 && request->bytes[0] == 0xFF;
  Cursor cursor{*request};
  const std::shared_ptr<opj_stream_t> stream(open_stream(cursor), opj_stream_destroy);
  const std::shared_ptr<opj_codec_t> codec(
      opj_create_decompress(bare ? OPJ_CODEC_J2K : OPJ_CODEC_JP2), opj_destroy_codec);
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  parameters.cp_reduce = request->reduce;
  if (request->planar) parameters.flags |= OPJ_DPARAMETERS_IGNORE_PCLR_CMAP_CDEF_FLAG;

  opj_image_t* image = nullptr;
  bool done = opj_setup_decoder(codec.get(), &parameters) &&
              opj_codec_set_threads(codec.get(), request->threads > 1 ? request->threads : 0) &&
              opj_read_header(stream.get(), codec.get(), &image);
  const std::shared_ptr<opj_image_t> owner(image, opj_image_destroy);
  if (done && request->width) {
    const uint32_t x = image->x0 + request->x, y = image->y0 + request->y;
    done = opj_set_decode_area(codec.get(), image, x, y, x + request->width, y + request->height);
  }
  if (!done || !opj_decode(codec.get(), stream.get(), image)) return false;

  std::vector<Plane> planes;
  std::vector<const int32_t*> data;
  for (uint32_t c = 0; c < image->numcomps; c++) {
    const opj_image_comp_t& component = image->comps[c];
    if (!component.data) return false;
    planes.push_back({component.w, component.h, component.prec, component.sgnd != 0});
    data.push_back(component.data);
  }
  const size_t channels = prepare(*peer, *request, planes) ? planes.size() : 1;
  uint8_t* out = peer->pixels.data();
  for (size_t c = 0; c < planes.size(); c += channels)
    out = pack(&data[c], channels, planes[c].width * planes[c].height, planes[c], out);
  return true;
}

}  // extern "C"

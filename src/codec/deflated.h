/* deflated.h: streams of the compact codec. zlib takes the high bits of each number, as one byte,
 * and what is left is packed as usual: low bits are noise, which zlib could not shorten. */
#ifndef CODEC_DEFLATED_H
#define CODEC_DEFLATED_H

#include "stream.h"

#include "../base/memory.h"

/* As codec_stream_write(), but deflated where that pays. It leaves scratch memory in use. */
INTERNAL int codec_deflated_write(worker *w, const codec_kernels *kernels, void *values,
                                  size_t count, codec_writer *writer);

INTERNAL bool codec_is_deflated(const bytes_reader *reader);

/* As codec_stream_read(). Bytes that are no stream give ARRAYDB_CORRUPT, without a message. */
INTERNAL int codec_deflated_read(worker *w, const codec_kernels *kernels, bytes_reader *reader,
                                 size_t count, void *values);

#endif

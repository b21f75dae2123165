package main

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// pools gives the consumer the records and the unpacked bytes of batches that have been acknowledged, to use again.
type pools struct{ unpacked, records sync.Pool }

// A guess at how much a batch grows when it is unpacked. The decompressor makes more room if it has to.
const expansion = 6

func (p *pools) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	if used, ok := p.unpacked.Get().(*[]byte); ok {
		return *used
	}
	return make([]byte, 0, expansion*len(compressed))
}

func (p *pools) PutDecompressBytes(used []byte) { p.unpacked.Put(&used) }

func (p *pools) GetRecords(count int) []kgo.Record {
	if used, ok := p.records.Get().(*[]kgo.Record); ok && cap(*used) >= count {
		return *used
	}
	// The margin lets it serve a slightly larger batch later.
	return make([]kgo.Record, 0, count+count/16)
}

func (p *pools) PutRecords(used []kgo.Record) { p.records.Put(&used) }

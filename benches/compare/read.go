package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Places in a record batch.
const (
	batchLengthAt     = 8
	batchLengthEnd    = 12
	batchChecksumAt   = 17
	batchChecksumFrom = 21
)

// A batch's attributes.
const (
	codecBits     = 0x07
	appendTimeBit = 0x08
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	codecNames = [codecBits + 1]string{"none", "gzip", "snappy", "lz4", "zstd"}
)

// A storedBatch is a record batch as the broker keeps it. Its bytes are valid only during the visit.
type storedBatch struct {
	kmsg.RecordBatch
	partition int32
	size      int
}

// readBatches visits every batch of a topic. Partitions are read side by side, each by one goroutine and in order.
func (b *broker) readBatches(topic string, partitions int, visit func(*storedBatch, *unpacker) error) error {
	ends, err := b.endOffsets(topic, partitions)
	if err != nil {
		return err
	}
	readers := min(partitions, runtime.NumCPU())
	return inParallel(readers, func(reader int) error {
		conn, err := b.dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		var unpacker unpacker
		for partition := reader; partition < partitions; partition += readers {
			err := conn.readPartition(topic, int32(partition), ends[partition], func(batch *storedBatch) error { return visit(batch, &unpacker) })
			if err != nil {
				return fmt.Errorf("%s, partition %d: %w", topic, partition, err)
			}
		}
		return nil
	})
}

func (w *wire) readPartition(topic string, partition int32, end int64, visit func(*storedBatch) error) error {
	for next := int64(0); next < end; {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, next, 8<<20
		request := kmsg.NewFetchRequest()
		request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		var response kmsg.FetchResponse
		if err := w.ask(&request, &response); err != nil {
			return err
		}
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return err
		}
		answer := response.Topics[0].Partitions[0]
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return err
		}
		for rest := answer.RecordBatches; len(rest) >= batchLengthEnd; {
			batch := storedBatch{partition: partition, size: batchLengthEnd + int(binary.BigEndian.Uint32(rest[batchLengthAt:]))}
			if batch.size > len(rest) {
				break // A fetch may end in the middle of a batch.
			}
			if err := batch.ReadFrom(rest[:batch.size]); err != nil {
				return err
			}
			if err := visit(&batch); err != nil {
				return err
			}
			next, rest = batch.FirstOffset+int64(batch.LastOffsetDelta)+1, rest[batch.size:]
		}
		if next == wanted.FetchOffset {
			return fmt.Errorf("the broker returned nothing at offset %d", next)
		}
	}
	return nil
}

func (batch *storedBatch) codec() string { return codecNames[batch.Attributes&codecBits] }

func inParallel(count int, work func(index int) error) error {
	failures := make([]error, count)
	var group sync.WaitGroup
	for index := range count {
		group.Go(func() { failures[index] = work(index) })
	}
	group.Wait()
	return errors.Join(failures...)
}

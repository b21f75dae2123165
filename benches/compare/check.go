package main

import (
	"errors"
	"fmt"
	"hash/maphash"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const jobID = "bench"

var digestSeed = maphash.MakeSeed()

// A digest stands for one partition's records, in order: source offset, timestamp, key and value.
type digest struct {
	records int
	hash    uint64
}

func (d *digest) add(sourceOffset, timestamp int64, record *kmsg.Record) {
	d.records++
	d.hash = maphash.Comparable(digestSeed, [...]uint64{d.hash, uint64(sourceOffset), uint64(timestamp),
		maphash.Bytes(digestSeed, record.Key), maphash.Bytes(digestSeed, record.Value)})
}

// A choice says which source records a replay should take. Nil takes all.
type choice func(partition int32, offset int64) bool

func (b *broker) digestSource(w workload, chosen choice) ([]digest, error) {
	digests := make([]digest, w.partitions)
	return digests, b.readBatches(w.topic(), w.partitions, func(batch *storedBatch, u *unpacker) error {
		return u.eachRecord(batch, func(record *kmsg.Record) error {
			if offset := batch.FirstOffset + int64(record.OffsetDelta); chosen == nil || chosen(batch.partition, offset) {
				digests[batch.partition].add(offset, batch.FirstTimestamp+record.TimestampDelta64, record)
			}
			return nil
		})
	})
}

// checkCopy reads all of the destination, fails unless it is the expected replay, and notes its size in measured.
func (b *broker) checkCopy(w workload, expected []digest, measured *run) error {
	type tally struct {
		digest
		bytes, batches int
	}
	found := make([]tally, w.partitions)
	err := b.readBatches(destination, w.partitions, func(batch *storedBatch, u *unpacker) error {
		if batch.ProducerID < 0 {
			return errors.New("a batch was not written idempotently")
		}
		// A client may store a few records as they are, where compression would gain nothing.
		if batch.codec() != w.codec && (batch.codec() != "none" || batch.NumRecords > 4) {
			return fmt.Errorf("a batch has the codec %s, not %s", batch.codec(), w.codec)
		}
		sum := found[batch.partition]
		sum.bytes += batch.size
		sum.batches++
		fixed := []kmsg.Header{{Key: "x-replayed", Value: []byte("true")}, {Key: "x-replay-job-id", Value: []byte(jobID)},
			{Key: "x-original-topic", Value: []byte(w.topic())},
			{Key: "x-original-partition", Value: strconv.AppendInt(nil, int64(batch.partition), 10)}}
		err := u.eachRecord(batch, func(record *kmsg.Record) error {
			offset, timestamp, err := origin(batch, record, fixed)
			sum.add(offset, timestamp, record)
			return err
		})
		found[batch.partition] = sum
		return err
	})
	if err != nil {
		return err
	}
	for partition, sum := range found {
		if wanted := expected[partition]; sum.records != wanted.records {
			return fmt.Errorf("partition %d of the copy holds %d records, not %d", partition, sum.records, wanted.records)
		} else if sum.digest != wanted {
			return fmt.Errorf("partition %d of the copy differs from the source in content or order", partition)
		}
		measured.Records += sum.records
		measured.OutputBytes += sum.bytes
		measured.OutputBatches += sum.batches
	}
	return nil
}

// origin checks a copied record's headers, and returns the offset and timestamp that it claims to have had.
func origin(batch *storedBatch, record *kmsg.Record, fixed []kmsg.Header) (offset, timestamp int64, err error) {
	headers, restamped := record.Headers, batch.Attributes&appendTimeBit != 0
	wanted := len(fixed) + 1
	if restamped {
		wanted++
	}
	if len(headers) != wanted {
		return 0, 0, fmt.Errorf("%d headers, not %d", len(headers), wanted)
	}
	for i, header := range fixed {
		if headers[i].Key != header.Key || string(headers[i].Value) != string(header.Value) {
			return 0, 0, fmt.Errorf("header %q=%q in place of %q=%q", headers[i].Key, headers[i].Value, header.Key, header.Value)
		}
	}
	offset, err = numberIn(headers[len(fixed)], "x-original-offset")
	timestamp = batch.FirstTimestamp + record.TimestampDelta64
	if restamped && err == nil {
		timestamp, err = numberIn(headers[len(fixed)+1], "x-original-timestamp")
	}
	return offset, timestamp, err
}

func numberIn(header kmsg.Header, name string) (int64, error) {
	if header.Key != name {
		return 0, fmt.Errorf("header %q in place of %q", header.Key, name)
	}
	return strconv.ParseInt(string(header.Value), 10, 64)
}

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A broker serves one request at a time on a connection. This many keep its threads busy.
	limitConnections  = 6
	limitRequestBytes = 1 << 20
)

// prebuilt holds, for each connection, Produce requests that are ready to send. A new topic knows no producer, so
// they serve again each time the destination is created anew.
type prebuilt [][][]byte

// limitTrial times the broker alone, accepting the batches that model writes with no client work left to do.
func (b *bench) limitTrial(model replay) trial {
	var requests prebuilt
	w := model.workload
	return trial{tool: limit, run: func() (run, error) {
		if requests == nil {
			model.inspect = func(*run) (err error) {
				requests, err = b.broker.prebuild(w.partitions)
				return err
			}
			if _, err := b.replayTrial("", model).run(); err != nil {
				return run{}, err
			}
		}
		return b.withDestination(w, nil, func() (run, error) {
			measured, err := b.broker.send(requests)
			if err != nil {
				return measured, err
			}
			measured.Records, err = b.broker.countRecords(destination, w.partitions)
			if err == nil && measured.Records != w.records {
				err = fmt.Errorf("the broker stored %d records, not %d", measured.Records, w.records)
			}
			return measured, err
		})
	}}
}

// prebuild turns the batches now in the destination into requests from one idempotent producer.
func (b *broker) prebuild(partitions int) (prebuilt, error) {
	request := kmsg.NewInitProducerIDRequest()
	var producer kmsg.InitProducerIDResponse
	if err := errors.Join(b.ask(&request, &producer), kerr.ErrorForCode(producer.ErrorCode)); err != nil {
		return nil, err
	}
	queues := make([][][]byte, partitions)
	err := b.readBatches(destination, partitions, func(batch *storedBatch, _ *unpacker) error {
		fresh := batch.RecordBatch
		fresh.ProducerID, fresh.ProducerEpoch, fresh.FirstSequence = producer.ProducerID, producer.ProducerEpoch, int32(batch.FirstOffset)
		fresh.FirstOffset, fresh.PartitionLeaderEpoch = 0, -1
		bytes := fresh.AppendTo(make([]byte, 0, batch.size))
		binary.BigEndian.PutUint32(bytes[batchChecksumAt:], crc32.Checksum(bytes[batchChecksumFrom:], castagnoli))
		queues[batch.partition] = append(queues[batch.partition], bytes)
		return nil
	})
	if err != nil {
		return nil, err
	}
	requests := make(prebuilt, min(partitions, limitConnections))
	for connection := range requests {
		for {
			// A request holds at most one batch of a partition.
			var batches []kmsg.ProduceRequestTopicPartition
			size := 0
			for partition := connection; partition < partitions && size < limitRequestBytes; partition += len(requests) {
				if queue := queues[partition]; len(queue) > 0 {
					batches = append(batches, kmsg.ProduceRequestTopicPartition{Partition: int32(partition), Records: queue[0]})
					size += len(queue[0])
					queue[0], queues[partition] = nil, queue[1:]
				}
			}
			if batches == nil {
				break
			}
			requests[connection] = append(requests[connection], frame(&kmsg.ProduceRequest{Acks: -1,
				TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{{Topic: destination, Partitions: batches}}}))
		}
	}
	return requests, nil
}

func (b *broker) send(requests prebuilt) (run, error) {
	return b.observe(func(measured *run) error {
		started := time.Now()
		err := inParallel(len(requests), func(connection int) error { return b.pipeline(requests[connection]) })
		measured.Seconds = time.Since(started).Seconds()
		return err
	})
}

// pipeline writes without waiting for answers, so the broker never waits for us.
func (b *broker) pipeline(frames [][]byte) error {
	conn, err := b.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	go func() {
		// Writing consumes the list. If it fails, closing makes the reader fail too.
		pending := net.Buffers(slices.Clone(frames))
		if _, err := pending.WriteTo(conn.Conn); err != nil {
			conn.Close()
		}
	}()
	for range frames {
		var response kmsg.ProduceResponse
		if err := conn.receive(&response); err != nil {
			return err
		}
		for _, answer := range response.Topics[0].Partitions {
			if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}

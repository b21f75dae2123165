package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// recreateTopic returns once every partition of a new, empty topic answers, so no timed run waits for one.
func (b *broker) recreateTopic(topic string, partitions int, configs map[string]string) error {
	if err := b.deleteTopic(topic); err != nil {
		return err
	}
	wanted := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: int32(partitions), ReplicationFactor: 1}
	for name, value := range configs {
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewCreateTopicsRequest()
	request.Topics = append(request.Topics, wanted)
	var response kmsg.CreateTopicsResponse
	if err := b.ask(&request, &response); err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil {
		return fmt.Errorf("creating %s: %w", topic, err)
	}
	return await(func() (bool, error) {
		_, err := b.endOffsets(topic, partitions)
		if kerr.IsRetriable(err) {
			return false, nil
		}
		return true, err
	})
}

// deleteTopic returns once the files are gone, so that removing them does not compete with a timed run.
func (b *broker) deleteTopic(topic string) error {
	request := kmsg.NewDeleteTopicsRequest()
	request.TopicNames, request.TimeoutMillis = []string{topic}, int32(patience.Milliseconds())
	var response kmsg.DeleteTopicsResponse
	if err := b.ask(&request, &response); err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("deleting %s: %w", topic, err)
	}
	return await(func() (bool, error) {
		entries, err := os.ReadDir(filepath.Join(b.dir, "data-0"))
		return !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return strings.HasPrefix(entry.Name(), topic+"-") }), err
	})
}

func (b *broker) endOffsets(topic string, partitions int) ([]int64, error) {
	wanted := kmsg.ListOffsetsRequestTopic{Topic: topic}
	for partition := range int32(partitions) {
		wanted.Partitions = append(wanted.Partitions,
			kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: -1})
	}
	request := kmsg.NewListOffsetsRequest()
	request.Topics = append(request.Topics, wanted)
	var response kmsg.ListOffsetsResponse
	if err := b.ask(&request, &response); err != nil {
		return nil, err
	}
	ends := make([]int64, partitions)
	for _, answer := range response.Topics[0].Partitions {
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return nil, err
		}
		ends[answer.Partition] = answer.Offset
	}
	return ends, nil
}

func (b *broker) countRecords(topic string, partitions int) (int, error) {
	ends, err := b.endOffsets(topic, partitions)
	total := 0
	for _, end := range ends {
		total += int(end)
	}
	return total, err
}

func await(done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(40 * time.Millisecond) {
		if finished, err := done(); finished || err != nil {
			return err
		}
	}
	return fmt.Errorf("the broker did not finish with a topic in %v", patience)
}

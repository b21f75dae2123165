package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// How long anything may take before it counts as hung.
const patience = 5 * time.Minute

// The last version of each request with plain headers and topics by name.
var versions = map[kmsg.Key]int16{
	kmsg.Produce: 8, kmsg.Fetch: 11, kmsg.ListOffsets: 5, kmsg.CreateTopics: 4, kmsg.DeleteTopics: 3, kmsg.InitProducerID: 1,
}

// A wire is a bare connection to the one broker. Unlike a client it caches no metadata, which would go stale as
// topics come and go, and it does nothing in the background while a tool is timed.
type wire struct {
	net.Conn
	buffer []byte
}

func (b *broker) dial() (*wire, error) {
	conn, err := net.Dial("tcp", b.plain.address)
	if err != nil {
		return nil, err
	}
	return &wire{Conn: conn}, conn.SetDeadline(time.Now().Add(patience))
}

// ask sends one request on a connection of its own.
func (b *broker) ask(request kmsg.Request, response kmsg.Response) error {
	conn, err := b.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.ask(request, response)
}

func (w *wire) ask(request kmsg.Request, response kmsg.Response) error {
	if _, err := w.Write(frame(request)); err != nil {
		return err
	}
	return w.receive(response)
}

func frame(request kmsg.Request) []byte {
	request.SetVersion(versions[kmsg.Key(request.Key())])
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, request, 0)
}

// The response's bytes are valid until the next call.
func (w *wire) receive(response kmsg.Response) error {
	var header [8]byte // The length, then the correlation id.
	if _, err := io.ReadFull(w, header[:]); err != nil {
		return err
	}
	length := int(binary.BigEndian.Uint32(header[:])) - 4
	if length < 0 || length > 64<<20 {
		return fmt.Errorf("the broker announced a response of %d bytes", length)
	}
	w.buffer = slices.Grow(w.buffer[:0], length)[:length]
	if _, err := io.ReadFull(w, w.buffer); err != nil {
		return err
	}
	response.SetVersion(versions[kmsg.Key(response.Key())])
	return response.ReadFrom(w.buffer)
}

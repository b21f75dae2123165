package main

import (
	"net"
	"sync"
	"time"
)

const oneWayDelay = 20 * time.Millisecond

// A chunk is what one read returned, on its way.
type chunk struct {
	bytes  [64 << 10]byte
	length int
	due    time.Time
}

// Far more than a loopback socket delivers within the delay, so the proxy adds latency and does not cap bandwidth.
const chunksInFlight = 4096

var spareChunks = sync.Pool{New: func() any { return new(chunk) }}

// startProxy passes connections from address on to target, delaying every byte, until the listener is closed.
func startProxy(address, target string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, target)
		}
	}()
	return listener, nil
}

func relay(client net.Conn, target string) {
	// TCP's handshake would take a round trip too.
	time.Sleep(2 * oneWayDelay)
	server, err := net.Dial("tcp", target)
	if err != nil {
		client.Close()
		return
	}
	go forward(client, server)
	forward(server, client)
}

func forward(from, to net.Conn) {
	inFlight := make(chan *chunk, chunksInFlight)
	go func() {
		defer close(inFlight)
		for {
			next := spareChunks.Get().(*chunk)
			length, err := from.Read(next.bytes[:])
			if err != nil {
				return
			}
			next.length, next.due = length, time.Now().Add(oneWayDelay)
			inFlight <- next
		}
	}()
	defer to.Close()
	for next := range inFlight {
		time.Sleep(time.Until(next.due))
		if _, err := to.Write(next.bytes[:next.length]); err != nil {
			from.Close()
		}
		spareChunks.Put(next)
	}
}

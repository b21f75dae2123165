package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

// observe adds the broker's CPU time to what work measures.
func (b *broker) observe(work func(*run) error) (run, error) {
	// Our own collector should not run beside the tool.
	debug.FreeOSMemory()
	var measured run
	before, err := b.cpuSeconds()
	if err != nil {
		return measured, err
	}
	if err := work(&measured); err != nil {
		return measured, err
	}
	after, err := b.cpuSeconds()
	measured.BrokerCPUSeconds = after - before
	return measured, err
}

// measure times a whole process, from start to exit, and returns how many bytes it printed.
//
// It goes through GNU time because Linux counts a parent's memory into its child's peak, and ours can be gigabytes.
func (b *broker) measure(argv []string) (measured run, printed int64, err error) {
	peakFile := filepath.Join(b.dir, "peak")
	stdout, err := os.Create(filepath.Join(b.dir, "stdout"))
	if err != nil {
		return measured, 0, err
	}
	defer stdout.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stderr bytes.Buffer
	// setpriv ends the tool along with GNU time, which in turn ends with us or at the timeout.
	process := exec.CommandContext(ctx, "/usr/bin/time",
		append([]string{"--format=%M", "--output=" + peakFile, "setpriv", "--pdeathsig=KILL"}, argv...)...)
	process.Stdout, process.Stderr, process.WaitDelay = stdout, &stderr, time.Second
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	measured, err = b.observe(func(measured *run) error {
		started := time.Now()
		err := process.Run()
		measured.Seconds = time.Since(started).Seconds()
		return err
	})
	if err != nil {
		return measured, 0, fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, stderr.Bytes()[max(0, stderr.Len()-2000):])
	}
	measured.CPUSeconds = (process.ProcessState.UserTime() + process.ProcessState.SystemTime()).Seconds()
	peak, err := os.ReadFile(peakFile)
	if err != nil {
		return measured, 0, err
	}
	if _, err := fmt.Sscan(string(peak), &measured.PeakBytes); err != nil {
		return measured, 0, fmt.Errorf("GNU time reported %q: %w", peak, err)
	}
	measured.PeakBytes *= 1024
	info, err := stdout.Stat()
	if err != nil {
		return measured, 0, err
	}
	return measured, info.Size(), nil
}

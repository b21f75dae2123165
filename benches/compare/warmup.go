package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

const (
	// A broker is warm once compiling its own code takes no more than this share of its CPU time.
	warmCompilerShare = 0.05
	mostWarmUpRounds  = 10
)

// warm runs untimed rounds until the broker's JIT compiler has settled. The results of the runs have no say in it.
func (b *broker) warm(trials []trial) error {
	for round := 1; round <= mostWarmUpRounds; round++ {
		var compiling float64
		whole, err := b.observe(func(*run) error {
			before := b.compilerSeconds()
			for _, t := range trials {
				if t.long {
					continue
				}
				if _, err := t.run(); err != nil {
					return fmt.Errorf("%v: %w", t, err)
				}
			}
			compiling = b.compilerSeconds() - before
			return nil
		})
		if err != nil {
			return err
		}
		log.Printf("warm-up %d: the broker compiled for %.2f s of its %.2f s of CPU", round, compiling, whole.BrokerCPUSeconds)
		if compiling <= warmCompilerShare*whole.BrokerCPUSeconds {
			return nil
		}
	}
	log.Print("the broker is still compiling; measuring anyway")
	return nil
}

// compilerSeconds is the CPU time of HotSpot's compiler threads.
func (b *broker) compilerSeconds() (seconds float64) {
	threads, _ := filepath.Glob("/proc/" + b.pid + "/task/*/stat")
	for _, path := range threads {
		// A thread may end between the listing and the reading.
		if stat, err := os.ReadFile(path); err == nil && strings.Contains(string(stat), " CompilerThre) ") {
			used, _ := cpuSecondsIn(stat)
			seconds += used
		}
	}
	return seconds
}

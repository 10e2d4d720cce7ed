// Command app stands in for a user's application in the lab's images. Its first argument picks a mode:
//
//	serve                        serve HTTP (the default)
//	exit CODE [DELAY] [TEXT...]  print TEXT, wait for DELAY and exit with CODE
//	oom                          allocate memory until it is killed
//	idle                         wait for SIGTERM
//	get URL                      print the body, and fail unless the status is 200
//	write PATH TEXT              write a file
//
// A delay is a Go duration or a number of seconds. docs/development.md lists the server's settings.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	code, err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "app:", err)
		code = 1
	}
	os.Exit(code)
}

func run(ctx context.Context, args []string) (code int, err error) {
	mode := "serve"
	if len(args) > 0 {
		mode, args = args[0], args[1:]
	}
	switch {
	case mode == "serve":
		return 0, serve(ctx)
	case mode == "exit" && len(args) > 0:
		return exit(ctx, args[0], args[1:])
	case mode == "oom":
		return 0, exhaustMemory()
	case mode == "idle":
		<-ctx.Done()
		return 0, nil
	case mode == "get" && len(args) == 1:
		body, err := get(ctx, args[0])
		fmt.Print(body)
		return 0, err
	case mode == "write" && len(args) == 2:
		return 0, os.WriteFile(args[0], []byte(args[1]), 0o644)
	default:
		return 0, errors.New("usage: app [serve | exit CODE [DELAY] [TEXT...] | oom | idle | get URL | write PATH TEXT]")
	}
}

func exit(ctx context.Context, codeText string, args []string) (int, error) {
	code, err := strconv.Atoi(codeText)
	if err != nil {
		return 0, fmt.Errorf("the exit code must be a number: %w", err)
	}
	var delay time.Duration
	if len(args) > 0 {
		if d, err := parseDelay(args[0]); err == nil {
			delay, args = d, args[1:]
		}
	}
	if len(args) > 0 {
		fmt.Println(strings.Join(args, " "))
	}
	if !sleep(ctx, delay) {
		// An interrupted job must not look as if it had finished.
		return 128 + int(syscall.SIGTERM), nil
	}
	return code, nil
}

// exhaustMemory gives up at 1 GiB, so that a pod without a limit cannot take the machine down.
func exhaustMemory() error {
	// containerd starts to watch for OOM kills only after the process runs, and reports earlier ones as "Error".
	time.Sleep(time.Second)
	held := make([][]byte, 1024)
	for i := range held {
		held[i] = bytes.Repeat([]byte{1}, 1<<20)
	}
	runtime.KeepAlive(held)
	return errors.New("still alive after 1 GiB: give the container a lower memory limit")
}

func parseDelay(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	return time.ParseDuration(text)
}

// sleep reports whether the whole delay passed.
func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}

//go:build e2e

package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Traffic is the outcome of steady requests to one Service of the lab.
type Traffic struct {
	Answers  map[string]int
	Failures []string
	// LastFailure is when the last of them ended.
	LastFailure time.Time
}

func (t *Traffic) fail(why string) { t.Failures, t.LastFailure = append(t.Failures, why), time.Now() }

// SendTraffic sends 50 requests a second, each on a new connection, for at most ten minutes.
func SendTraffic(t testing.TB, url string) (stop func() Traffic) {
	return SendTrafficOver(t, &http.Transport{DisableKeepAlives: true}, url)
}

// SendTrafficOver is SendTraffic with a transport of the caller's.
func SendTrafficOver(t testing.TB, transport http.RoundTripper, url string) (stop func() Traffic) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	done := make(chan Traffic, 1)
	go func() {
		seen := Traffic{Answers: map[string]int{}}
		client := http.Client{Timeout: 10 * time.Second, Transport: transport}
		for ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
			response, err := client.Get(url)
			if err != nil {
				seen.fail(err.Error())
				continue
			}
			body, err := io.ReadAll(response.Body)
			if err = errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
				seen.fail(fmt.Sprint(response.Status, err))
			}
			seen.Answers[strings.TrimSpace(string(body))]++
		}
		done <- seen
	}()
	return func() Traffic {
		cancel()
		return <-done
	}
}

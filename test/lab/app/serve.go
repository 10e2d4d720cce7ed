package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"time"
)

func serve(ctx context.Context) error {
	delay, err := parseDelay(cmp.Or(os.Getenv("START_DELAY"), "0"))
	if err != nil {
		return fmt.Errorf("START_DELAY: %w", err)
	}
	if !sleep(ctx, delay) {
		return nil
	}

	server := &http.Server{Handler: routes(), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	for _, port := range ports() {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+port)
		if err != nil {
			return err
		}
		fmt.Println("listening on port", port)
		go func() { failed <- server.Serve(listener) }()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}

func ports() []string {
	ports := []string{cmp.Or(os.Getenv("PORT"), "3000")}
	if os.Getenv("PROMETHEUS_METRICS") == "1" {
		ports = append(ports, cmp.Or(os.Getenv("METRICS_PORT"), "10254"))
	}
	if port := os.Getenv("PROBE_PORT"); port != "" {
		ports = append(ports, port)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, failure int, answer func(*http.Request) (string, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, err := answer(r)
			if err != nil {
				http.Error(w, err.Error(), failure)
				return
			}
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = io.WriteString(w, body)
		})
	}
	handle("GET /{$}", http.StatusInternalServerError, func(*http.Request) (string, error) {
		return os.Getenv("MESSAGE"), nil
	})
	handle("GET /healthz", http.StatusServiceUnavailable, health)
	handle("GET /env/{name}", http.StatusNotFound, func(r *http.Request) (string, error) {
		value, ok := os.LookupEnv(r.PathValue("name"))
		if !ok {
			return "", fmt.Errorf("%s is not set", r.PathValue("name"))
		}
		return value, nil
	})
	handle("GET /file", http.StatusNotFound, func(r *http.Request) (string, error) {
		content, err := os.ReadFile(r.URL.Query().Get("path"))
		return string(content), err
	})
	handle("PUT /file", http.StatusInternalServerError, func(r *http.Request) (string, error) {
		content, err := io.ReadAll(r.Body)
		if err != nil {
			return "", err
		}
		return "", os.WriteFile(r.URL.Query().Get("path"), content, 0o644)
	})
	handle("GET /work", http.StatusInternalServerError, func(*http.Request) (string, error) {
		var sum [sha256.Size]byte
		for start := time.Now(); time.Since(start) < 2*time.Millisecond; {
			sum = sha256.Sum256(sum[:])
		}
		return os.Getenv("MESSAGE"), nil
	})
	handle("GET /hostname", http.StatusInternalServerError, func(*http.Request) (string, error) {
		return os.Hostname()
	})
	handle("GET /metrics", http.StatusInternalServerError, func(*http.Request) (string, error) {
		return "# TYPE app_up gauge\napp_up 1\n", nil
	})
	return mux
}

func health(r *http.Request) (string, error) {
	if os.Getenv("UNHEALTHY") == "1" {
		return "", errors.New("unhealthy on request")
	}
	if url := os.Getenv("NEEDS_URL"); url != "" {
		if _, err := get(r.Context(), url); err != nil {
			return "", err
		}
	}
	return "ok", nil
}

func get(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	// A kept connection would outlive the endpoint that it was made to.
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return string(body), err
}

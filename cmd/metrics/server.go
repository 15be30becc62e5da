// Package metrics serves Prometheus metrics and health checks over HTTP. Its
// collectors read a server's counters when scraped, so the hot path pays nothing.
// No label holds text that a client chose, other than the escaped keys of the queues that are asked for.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sluice/cmd/options"
	"sluice/cmd/service"
)

const (
	// answerTimeout bounds the wait for an event loop.
	answerTimeout = 3 * time.Second
	maxScrapes    = 4
)

// Config says what to serve, and where.
type Config struct {
	options.Monitoring
	DefaultPort int // for an address that has none
	Version     string
	Server      service.Server
	// CheckServing, unless it is nil, returns why /readyz must fail although the server's loops may answer.
	CheckServing func(context.Context) error
	Collectors   []prometheus.Collector
	Log          *slog.Logger
}

// Serve opens the HTTP port, if one is asked for, and serves it until ctx ends.
func Serve(ctx context.Context, cfg Config) error {
	if cfg.Addr == "" {
		return nil
	}
	addr, err := service.Resolve("metrics", cfg.Addr, cfg.DefaultPort)
	if err != nil {
		return err
	}
	listener, err := service.Listen("metrics", addr)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: handler(cfg), ErrorLog: slog.NewLogLogger(cfg.Log.Handler(), slog.LevelWarn),
		ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			cfg.Log.Error("metrics are no longer served", "cause", err)
		}
	}()
	cfg.Log.Info("serving metrics", "url", fmt.Sprintf("http://%s/metrics", listener.Addr()))
	return nil
}

func handler(cfg Config) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(cfg.Collectors...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sluice_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": cfg.Version},
	}, func() float64 { return 1 }))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.Handle("GET /healthz", health(cfg.Server, nil, nil))
	mux.Handle("GET /readyz", health(cfg.Server, errors.New("starting"), cfg.CheckServing))
	if cfg.Pprof {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

// health checks that a server's event loops answer. Until it is ready, the outcome is whileStarting.
// An error from the optional check takes precedence.
func health(server service.Server, whileStarting error, check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
		defer cancel()
		err := whileStarting
		select {
		case <-server.Ready():
			err = server.Ping(ctx)
		default:
		}
		if check != nil {
			err = cmp.Or(check(ctx), err)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

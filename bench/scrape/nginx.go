package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/bench/internal/peer"
)

// The limit lets any reader through, and leaves most of the capacity free when
// one address floods.
const nginxConfig = `daemon off;
worker_processes 1;
worker_rlimit_nofile 16384;
pid nginx.pid;
events { worker_connections 8000; }
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  limit_req_zone $binary_remote_addr zone=callers:16m rate=2r/s;
  limit_req_status 429;
  limit_req_log_level info;
  upstream app { least_conn; server %s; keepalive 64; keepalive_timeout 2s; }
  server {
    listen %s backlog=4096;
    location /article/ { limit_req zone=callers burst=5 nodelay; proxy_pass http://app; }
    location / { proxy_pass http://app; }
    proxy_http_version 1.1;
    proxy_set_header Connection "";
  }
}
`

var nginx = peer.Peer{Name: "nginx limit_req", Proxy: true, Command: func(_ peer.App, addr string, workers []string) (*exec.Cmd, error) {
	dir, err := harness.TempDir()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "nginx.conf")
	config := fmt.Appendf(nil, nginxConfig, strings.Join(workers, "; server "), addr)
	return exec.Command("nginx", "-p", dir, "-e", "stderr", "-c", path), os.WriteFile(path, config, 0o644)
}}

// A crypto/tls server with post-quantum key exchange. It prints a JSON line for each request.
//
// Usage: server PORT CERTIFICATE KEY
package main

import (
	"crypto/tls"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"strings"
)

func main() {
	server := http.Server{
		Addr:    "127.0.0.1:" + os.Args[1],
		Handler: http.HandlerFunc(reply),
		TLSConfig: &tls.Config{
			CurvePreferences: []tls.CurveID{tls.X25519MLKEM768, tls.X25519},
		},
	}
	log.Fatal(server.ListenAndServeTLS(os.Args[2], os.Args[3]))
}

func reply(writer http.ResponseWriter, request *http.Request) {
	json.NewEncoder(os.Stdout).Encode(map[string]any{
		"cipher":  tls.CipherSuiteName(request.TLS.CipherSuite),
		"resumed": request.TLS.DidResume,
	})
	// Too long for net/http to buffer, so it goes out in chunks.
	writer.Write([]byte(strings.Repeat("x", 40000)))
}

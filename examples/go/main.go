// An evalmesh executor and a judge in Go's standard library. Each is two JSON POST handlers.
//
//	PORT=8083 go run .
//	evalmesh check http://localhost:8083
package main

import (
	"encoding/json"
	"log"
	"net"
	"net/http"
	"os"
)

type object = map[string]any

func main() {
	http.HandleFunc("/evalmesh.v1.ExecutorService/Describe", describeExecutor)
	http.HandleFunc("/evalmesh.v1.ExecutorService/Execute", execute)
	http.HandleFunc("/evalmesh.v1.JudgeService/Describe", describeJudge)
	http.HandleFunc("/evalmesh.v1.JudgeService/Invoke", invoke)
	log.Fatal(http.ListenAndServe(net.JoinHostPort(setting("HOST", "127.0.0.1"), setting("PORT", "8083")), nil))
}

func reply(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	json.NewEncoder(w).Encode(body)
}

func setting(name, fallback string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return fallback
}

// Program is a user of the pipeline library. The upgrade test builds it against the release and against today's code.
//
//	program keep NAMESPACE     leaves a ConfigMap for the daemon to keep
//	program hold NAMESPACE     declares some objects, prints their UIDs, and waits to be killed
//	program resume NAMESPACE   declares the same, prints their UIDs, and ends
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/k8slib"
)

func main() {
	mode, namespace := os.Args[1], os.Args[2]
	id, function := "keeper", keep
	if mode != "keep" {
		id = "nightly"
		function = func(ctx pipeline.Context) error {
			if err := declare(ctx); err != nil || mode == "resume" {
				return err
			}
			<-ctx.Done()
			return context.Cause(ctx)
		}
	}
	if err := pipeline.Run(context.Background(), id, function, pipeline.WithNamespace(namespace)); err != nil {
		log.Fatal(err)
	}
}

func keep(ctx pipeline.Context) error {
	kept := k8slib.Resource(ctx, k8slib.NewClientInCluster(), "kept", &corev1.ConfigMap{Data: map[string]string{"color": "blue"}})
	if _, err := kept.Ready(ctx); err != nil {
		return err
	}
	return pipeline.Keep(ctx, kept, 24*time.Hour)
}

// declare uses many options, since each goes into the digest by which a resumed program knows its declarations.
func declare(ctx pipeline.Context) error {
	client := k8slib.NewClientInCluster()
	password := k8slib.Resource(ctx, client, "password", &corev1.Secret{StringData: map[string]string{"password": "fixed"}})
	schedule := k8slib.Resource(ctx, client, "schedule", &corev1.ConfigMap{Data: map[string]string{"at": "midnight"}},
		k8slib.WithTimeout[corev1.ConfigMap](time.Hour),
		k8slib.WithReady(func(*corev1.ConfigMap) bool { return true }),
		k8slib.WithResourceOption[corev1.ConfigMap](
			pipeline.DependsOn(password),
			pipeline.WithFlow(password, "reads"),
			pipeline.WithLabels(map[string]string{"team": "data"}),
			pipeline.Adopt(),
		),
	)
	secret, err := password.Ready(ctx)
	if err != nil {
		return err
	}
	configMap, err := schedule.Ready(ctx)
	if err != nil {
		return err
	}
	fmt.Println("declared", secret.UID, configMap.UID)
	return nil
}

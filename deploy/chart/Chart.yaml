apiVersion: v2
name: platformd
description: S3 buckets with short-lived keys, volumes that grow by themselves, and a pipeline for Kubernetes resources
type: application
version: 0.2.0
appVersion: 0.2.0
# Field selectors on custom resources, by which a Run finds its Records, are on from 1.31.
kubeVersion: ">=1.31.0-0"

package store

import (
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// eventLogger records events on the Module, and logs them too.
type eventLogger struct {
	recorder record.EventRecorder
	log      *slog.Logger
}

func (e eventLogger) emit(module *v1alpha1.Module, eventType, reason, message string) {
	e.recorder.Event(module, eventType, reason, message)
	if eventType == corev1.EventTypeWarning {
		e.log.Warn(message, "reason", reason)
	} else {
		e.log.Info(message, "reason", reason)
	}
}

func (e eventLogger) normalf(module *v1alpha1.Module, reason, format string, args ...any) {
	e.emit(module, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

func (e eventLogger) warningf(module *v1alpha1.Module, reason, format string, args ...any) {
	e.emit(module, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

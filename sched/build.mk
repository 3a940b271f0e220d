# Whatever uses sched/ needs the mathematics library.
droverd_LIBS += -lm
drover_LIBS += -lm

# ULAREF as a chain of stages, beside plain training. Change any parameter on the command line:
#
#     make SOURCE=my.npz CORRUPT='--partial uniform --flip 0.3' SEED=1

OUT := artifacts
SOURCE := digits
INGEST :=
CORRUPT := --noise symmetric --rate 0.5
TRAIN :=
SEED := 0

quoted = '$(subst ','\'',$(1))'
CODE := $(shell find lnltk -name '*.py' -o -name '*.toml')

# Each file holds a stage's arguments and is touched only when they change, so that a new
# parameter reruns what depends on it and nothing else.
ingest_arguments = $(call quoted,$(SOURCE)) $(INGEST) --seed $(SEED)
corrupt_arguments = $(CORRUPT) --seed $(SEED)
train_arguments = $(TRAIN) --seed $(SEED)

.PHONY: compare always
$(OUT)/.ingest $(OUT)/.corrupt $(OUT)/.train: $(OUT)/.%: always
	@mkdir -p $(OUT)
	@printf '%s\n' $($*_arguments) | cmp -s - $@ || printf '%s\n' $($*_arguments) > $@

$(OUT)/clean.h5: $(OUT)/.ingest $(shell test -f $(call quoted,$(SOURCE)) && printf %s $(call quoted,$(SOURCE)) | sed 's/[][ :;\#%*?]/\\&/g') $(CODE) | $(INSTALLED)
	$(LNLTK) ingest $(ingest_arguments) -o $@

$(OUT)/data.h5: $(OUT)/clean.h5 $(OUT)/.corrupt
	$(if $(CORRUPT),$(LNLTK) corrupt $< $(corrupt_arguments) -o $@,cp $< $@)

$(OUT)/warmup.h5: $(OUT)/data.h5 $(OUT)/.train
	$(LNLTK) warmup $< $(train_arguments) -o $@

$(OUT)/mask.h5: $(OUT)/data.h5 $(OUT)/warmup.h5
	$(LNLTK) detect $< --model $(OUT)/warmup.h5 -o $@

$(OUT)/enhanced.h5: $(OUT)/data.h5 $(OUT)/warmup.h5 $(OUT)/mask.h5
	$(LNLTK) enhance $< --model $(OUT)/warmup.h5 --mask $(OUT)/mask.h5 -o $@

$(OUT)/labels.h5: $(OUT)/data.h5 $(OUT)/warmup.h5 $(OUT)/mask.h5 $(OUT)/enhanced.h5
	$(LNLTK) refine $< --model $(OUT)/warmup.h5 --mask $(OUT)/mask.h5 --enhanced $(OUT)/enhanced.h5 -o $@

$(OUT)/ularef.h5: $(OUT)/data.h5 $(OUT)/warmup.h5 $(OUT)/labels.h5
	$(LNLTK) train $< --from $(OUT)/warmup.h5 --labels $(OUT)/labels.h5 -o $@

$(OUT)/ce.h5: $(OUT)/data.h5 $(OUT)/.train
	$(LNLTK) train $< --method ce $(train_arguments) -o $@

$(OUT)/%.json: $(OUT)/data.h5 $(OUT)/%.h5
	$(LNLTK) evaluate $^ -o $@

compare: $(OUT)/ularef.json $(OUT)/ce.json
	@awk -F '[:,]' 'BEGIN { print "\nTest accuracy" } /"test_accuracy"/ \
		{ printf "  %-16s%.1f%%\n", (FILENAME == ARGV[1] ? "ULAREF" : "plain training"), 100 * $$2 }' $^

CHAIN_FILES := $(addprefix $(OUT)/,.ingest .corrupt .train ularef.json ce.json \
	$(addsuffix .h5,clean data warmup mask enhanced labels ularef ce))

# ULAREF as a chain of stages, beside plain training, into ../artifacts. See params.yaml.
#
#     dvc init && dvc repro stages/dvc.yaml && dvc metrics show
stages:
  ingest:
    cmd: ${lnltk} ingest '${source}' ${ingest} --seed ${seed} -o ../artifacts/clean.h5
    deps: ["${source_file}"]
    outs: [../artifacts/clean.h5]

  corrupt:
    wdir: ../artifacts
    cmd: ${lnltk} corrupt clean.h5 ${corrupt} --seed ${seed} -o data.h5
    deps: [clean.h5]
    outs: [data.h5]

  warmup:
    wdir: ../artifacts
    cmd: ${lnltk} warmup data.h5 ${train} --seed ${seed} -o warmup.h5
    deps: [data.h5]
    outs: [warmup.h5]

  detect:
    wdir: ../artifacts
    cmd: ${lnltk} detect data.h5 --model warmup.h5 -o mask.h5
    deps: [data.h5, warmup.h5]
    outs: [mask.h5]

  enhance:
    wdir: ../artifacts
    cmd: ${lnltk} enhance data.h5 --model warmup.h5 --mask mask.h5 -o enhanced.h5
    deps: [data.h5, warmup.h5, mask.h5]
    outs: [enhanced.h5]

  refine:
    wdir: ../artifacts
    cmd: ${lnltk} refine data.h5 --model warmup.h5 --mask mask.h5 --enhanced enhanced.h5 -o labels.h5
    deps: [data.h5, warmup.h5, mask.h5, enhanced.h5]
    outs: [labels.h5]

  ularef:
    wdir: ../artifacts
    cmd: ${lnltk} train data.h5 --from warmup.h5 --labels labels.h5 -o ularef.h5
    deps: [data.h5, warmup.h5, labels.h5]
    outs: [ularef.h5]

  ce:
    wdir: ../artifacts
    cmd: ${lnltk} train data.h5 --method ce ${train} --seed ${seed} -o ce.h5
    deps: [data.h5]
    outs: [ce.h5]

  evaluate:
    foreach: [ularef, ce]
    do:
      wdir: ../artifacts
      cmd: ${lnltk} evaluate data.h5 ${item}.h5 -o ${item}.json
      deps: [data.h5, "${item}.h5"]
      metrics:
        - ${item}.json: {cache: false}

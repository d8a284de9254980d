rule segmenter_train:
    input:
        unpack(lambda w: runs.real_masks(plan[w], w.budget)),
        manifest=lambda w: runs.teaching_manifest(plan[w], w),
        synthetic=lambda w: plan[w].labeller_images(runs.labeller_set),
    output:
        out=directory(fill(paths.run, model=FAST)),
    params:
        **call(
            "segment.fast:train_fast",
            patients=lambda w: patients_in(w.budget),
            scored=lambda w: plan[w].scored_classes,
            shape=lambda w: plan[w].scaled(study.segmenter.side),
            settings=study.segmenter.part(FastTraining),
            seed=lambda w: int(w.seed),
        ),
    log:
        f"{LOGS}/segmenter_train/{{domain}}/{{row}}/{{budget}}/{{seed}}.log",
    threads: cpus("segmenter_train")
    resources:
        **request("segmenter_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule segmenter_model:
    localrule: True
    input:
        unpack(lambda w: runs.delivery_inputs(plan[w], FAST)),
    output:
        out=directory(paths.segmenter),
    params:
        **call(
            "segment.deliver:deliver_model",
            credits=lambda w: labeller_credits(plan[w], study.segmenter.encoder),
        ),
    log:
        f"{LOGS}/segmenter_model/{{domain}}.log",
    threads: cpus("segmenter_model")
    resources:
        **request("segmenter_model"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule segmenter_sheet:
    localrule: True
    input:
        model=paths.segmenter,
        frames=lambda w: plan[w].labeller_images("labelled" if plan[w].labelled else "frames"),
    output:
        out=paths.predictions,
    params:
        **call(
            "report.predictions:draw_predictions",
            real_classes=lambda w: plan[w].members("real") if plan[w].labelled else [],
            split=study.evaluate.split,
        ),
    log:
        f"{LOGS}/segmenter_sheet/{{domain}}.log",
    threads: cpus("segmenter_sheet")
    resources:
        **request("segmenter_sheet"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule segmenter:
    input:
        rules.label.input,
        expand(paths.segmenter, domain=DOMAINS),
        expand(paths.predictions, domain=DOMAINS),

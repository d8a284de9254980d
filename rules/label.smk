ENCODING = study.labeller.part(Encoding)


use rule simulate_scenes as label_scenes with:
    output:
        out=directory(paths.labeller_scenes),
    params:
        **call(
            "simulate.render:simulate_scenes",
            count=study.labeller.scenes,
            shape=lambda w: plan[w].scaled(study.labeller.side),
            seed=study.seed,
        ),
    log:
        f"{LOGS}/label_scenes/{{domain}}.log",
    threads: cpus("label_scenes")
    priority: FIRST
    resources:
        **request("label_scenes"),


use rule prepare_frames as label_frames with:
    output:
        out=directory(paths.larger_frames),
    params:
        **frames_call(lambda w: plan[w].scaled(study.labeller.side)),
    log:
        f"{LOGS}/label_frames/{{domain}}.log",
    threads: cpus("label_frames")
    resources:
        **request("label_frames"),


use rule prepare_labelled as label_labelled with:
    output:
        out=directory(paths.larger_labelled),
    params:
        **labelled_call(lambda w: plan[w].scaled(study.labeller.side)),
    log:
        f"{LOGS}/label_labelled/{{domain}}.log",
    threads: cpus("label_labelled")
    resources:
        **request("label_labelled"),


rule label_tokens:
    input:
        images=lambda w: plan[w].labeller_images(w.images),
        known=lambda w: fill(plan[w].paths.tokens, images="frames") if w.images == "labelled" else [],
    output:
        out=directory(paths.tokens),
    params:
        **call(
            "segment.bank:encode_set",
            watch=lambda w: [model_digest(name) for name in (ENCODING.backbone, ENCODING.snap) if name],
            kind=lambda w: "synthetic" if w.images == "translated" else w.images,
            encoding=ENCODING,
            most=lambda w: study.labeller.frames if w.images in ("frames", "labelled") else study.labeller.scenes,
            shape=lambda w: plan[w].scaled(study.labeller.side),
        ),
    log:
        f"{LOGS}/label_tokens/{{domain}}/{{images}}.log",
    threads: cpus("label_tokens")
    priority: FIRST
    resources:
        **request("label_tokens"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule label_train:
    input:
        unpack(lambda w: runs.labeller_inputs(plan[w], w)),
    output:
        out=directory(fill(paths.run, model=LABELLER)),
    params:
        **call(
            "segment.self_training:train_labeller",
            uses_scenes=lambda w: w.row != WITHOUT_SCENES.name,
            patients=lambda w: patients_in(w.budget),
            scored=lambda w: plan[w].scored_classes,
            encoding=ENCODING,
            shape=lambda w: plan[w].scaled(study.labeller.side),
            settings=study.labeller.part(SelfTraining),
            seed=lambda w: int(w.seed),
        ),
    log:
        f"{LOGS}/label_train/{{domain}}/{{row}}/{{budget}}/{{seed}}.log",
    threads: cpus("label_train")
    priority: FIRST
    resources:
        **request("label_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule label_model:
    localrule: True
    input:
        unpack(lambda w: runs.delivery_inputs(plan[w], LABELLER)),
    output:
        out=directory(paths.labeller),
    params:
        **call("segment.deliver:deliver_model", credits=lambda w: labeller_credits(plan[w])),
    log:
        f"{LOGS}/label_model/{{domain}}.log",
    threads: cpus("label_model")
    resources:
        **request("label_model"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule label_apply:
    input:
        labeller=fill(paths.run, **vars(runs.delivered(LABELLER))),
        frames=lambda w: plan[w].labeller_frames,
        tokens=fill(paths.tokens, images="frames"),
    output:
        dataset_parts(paths.model_labelled),
    params:
        **call("segment.model_labelled:label_frames"),
    log:
        f"{LOGS}/label_apply/{{domain}}.log",
    threads: cpus("label_apply")
    resources:
        **request("label_apply"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


use rule label_apply as label_budget with:
    input:
        labeller=fill(paths.run, model=LABELLER, row=WITH_SCENES.name),
        frames=lambda w: plan[w].labeller_frames,
        tokens=fill(paths.tokens, images="frames"),
    output:
        dataset_parts(paths.teaching_frames),
    log:
        f"{LOGS}/label_budget/{{domain}}/{{budget}}/{{seed}}.log",
    threads: cpus("label_budget")
    resources:
        **request("label_budget"),


rule label_card:
    localrule: True
    input:
        record=f"{paths.model_labelled}/dataset.json",
    output:
        out=f"{paths.model_labelled}/README.md",
    params:
        **call("datasets.card:write_first_card", credits=lambda w: labeller_credits(plan[w])),
    log:
        f"{LOGS}/label_card/{{domain}}.log",
    threads: cpus("label_card")
    resources:
        **request("label_card"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule label:
    input:
        expand(paths.labeller, domain=DOMAINS),
        expand(rules.label_card.output, domain=DOMAINS),

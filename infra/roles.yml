# One role for each function. The five that dial clusters also get the policies that packaging makes from the catalog.
Resources:
  IngestRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: &lambda
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      Policies:
        - PolicyName: ingest
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: &log [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt IngestLogGroup.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref PublishTokens, !Ref WebhookSecrets]
              # The key seals the Secrets that a publisher's resource changes may hold.
              - &readStoreKey
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref StoreKey
              - &decrypt
                Effect: Allow
                Action: kms:Decrypt
                Resource: !GetAtt KmsKey.Arn
                Condition:
                  StringEquals:
                    kms:ViaService:
                      - !Sub secretsmanager.${AWS::Region}.amazonaws.com
                      - !Sub dynamodb.${AWS::Region}.amazonaws.com
              - &sendEvents
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt EventsQueue.Arn

  WatchRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      ManagedPolicyArns: &clusters ${file(packaged.json):clusterPolicies, null}
      Policies:
        - PolicyName: watch
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt WatchLogGroup.Arn }
              - *readStoreKey
              - *decrypt
              - &readRows
                Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:Query]
                Resource: ${self:custom.table.arn}
              - &findRows
                Effect: Allow
                Action: dynamodb:Query
                Resource: ${self:custom.table.tagIndex}
              # A run gives its lease back.
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: ${self:custom.table.arn}
                Condition: { "ForAllValues:StringEquals": { "dynamodb:LeadingKeys": [task] } }
              # A change in a management cluster leaves a task, and makes what was read from there due.
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:BatchWriteItem]
                Resource: ${self:custom.table.arn}
                Condition:
                  {
                    "ForAllValues:StringEquals":
                      { "dynamodb:LeadingKeys": [watch, cluster, task, dependency, answer, share] },
                  }
              - *sendEvents
              - &sendDeliveries
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt DeliveriesQueue.Arn

  EvaluateRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      ManagedPolicyArns: *clusters
      Policies:
        - PolicyName: evaluate
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt EvaluateLogGroup.Arn }
              - *readStoreKey
              - *decrypt
              - *readRows
              - *findRows
              - &writeRows
                Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem]
                Resource: ${self:custom.table.arn}
              - Effect: Allow
                Action:
                  &consume [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
                Resource: [!GetAtt EventsQueue.Arn, !GetAtt InboxQueue.Arn]
              - *sendDeliveries

  DeliverRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      ManagedPolicyArns: *clusters
      Policies:
        - PolicyName: deliver
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt DeliverLogGroup.Arn }
              - *readStoreKey
              - *decrypt
              - *readRows
              - *findRows
              - *writeRows
              - { Effect: Allow, Action: *consume, Resource: !GetAtt DeliveriesQueue.Arn }
              # A delivery wakes those that depend on it, and one that it has taken an object from.
              - *sendDeliveries

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      ManagedPolicyArns: *clusters
      Policies:
        - PolicyName: sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt SweepLogGroup.Arn }
              - *readStoreKey
              - *decrypt
              - *readRows
              - *findRows
              - Effect: Allow
                Action: dynamodb:Query
                Resource: ${self:custom.table.dueIndex}
              - *writeRows
              - *sendDeliveries
              - &countMessages
                Effect: Allow
                Action: sqs:GetQueueAttributes
                Resource: [!GetAtt EventsQueue.Arn, !GetAtt InboxQueue.Arn, !GetAtt DeliveriesQueue.Arn]

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      ManagedPolicyArns: *clusters
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt ApiLogGroup.Arn }
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref OperateTokens
              - *readStoreKey
              - *decrypt
              - *readRows
              - *findRows
              - *writeRows
              # For `state export` and `state import`.
              - { Effect: Allow, Action: "dynamodb:Scan", Resource: "${self:custom.table.arn}" }
              - *sendDeliveries
              - *countMessages

  # Anyone can call this function, so it reaches no cluster, and writes nothing but its record of refusals.
  HooksRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: hooks
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { Effect: Allow, Action: *log, Resource: !GetAtt HooksLogGroup.Arn }
              # Publishers and operators may both ask what became of an event.
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref PublishTokens, !Ref OperateTokens]
              - *readStoreKey
              - *decrypt
              - *readRows
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: ${self:custom.table.arn}
                Condition: { "ForAllValues:StringEquals": { "dynamodb:LeadingKeys": [refusal] } }
              - *sendEvents

  # To attach to the identity that `fairlead agent` runs as.
  AgentPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - *readStoreKey
          - *decrypt
          - *readRows
          - *findRows
          # A watch that fails or recovers leaves a task, which has sweep bring the rules' statuses up to date.
          - Effect: Allow
            Action: dynamodb:BatchWriteItem
            Resource: ${self:custom.table.arn}
            Condition: { "ForAllValues:StringEquals": { "dynamodb:LeadingKeys": [watch, agent, task] } }
          - *sendEvents
          - *sendDeliveries

# A cluster must let these roles in.
Outputs:
  WatchRoleArn: { Value: !GetAtt WatchRole.Arn }
  EvaluateRoleArn: { Value: !GetAtt EvaluateRole.Arn }
  DeliverRoleArn: { Value: !GetAtt DeliverRole.Arn }
  SweepRoleArn: { Value: !GetAtt SweepRole.Arn }
  ApiRoleArn: { Value: !GetAtt ApiRole.Arn }
  AgentPolicyArn: { Value: !Ref AgentPolicy }
